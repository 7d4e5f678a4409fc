"""The vectorised engine in `cpp/`, behind the engine interface."""

import ctypes
import time
from collections.abc import Sequence

import torch

from adp_core.errors import AdpError
from adp_training.engines.base import TIMESTEP, Engine, training_spec
from adp_training.engines.compiler import compile_for_cpu, compile_for_gpu
from adp_training.engines.robot_header import robot_header
from adp_training.engines.table import Table

_SCALARS = {
    torch.float32: ["-DADP_SCALAR=float"],
    torch.float64: ["-DADP_SCALAR=double", "-DADP_LANES=1"],
}


class NativeEngine(Engine):
    """Runs where `table` lives, in its precision. On a CPU it uses as many threads as torch."""

    def __init__(self, variant: int, table: Table, compiler_flags: Sequence[str] = ()) -> None:
        model = training_spec(variant).compile()
        super().__init__(model, variant, table)
        header, flags = robot_header(model), [*_SCALARS[table.data.dtype], *compiler_flags]
        if table.data.is_cuda:
            path = compile_for_gpu(header, torch.cuda.get_device_capability(), flags)
        else:
            path = compile_for_cpu(header, flags)
        library = ctypes.CDLL(str(path))
        self.lanes: int = library.adp_lanes()
        self._step = library.adp_step

    def simulate(self, steps: int) -> None:
        data = self.table.data
        began = time.perf_counter()
        status = self._step(
            ctypes.c_void_p(data.data_ptr()),
            ctypes.c_long(data.stride(0)),
            self.table.count,
            steps,
            ctypes.c_double(TIMESTEP),
            torch.get_num_threads(),
            ctypes.c_void_p(torch.cuda.current_stream().cuda_stream if data.is_cuda else None),
        )
        self.physics_seconds += time.perf_counter() - began
        if status:
            raise AdpError(f"the engine's GPU kernel failed with CUDA error {status}")
