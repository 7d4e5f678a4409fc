"""The vectorised engine in `cpp/`, behind the engine interface."""

import ctypes
import time
from collections.abc import Sequence
from pathlib import Path

import torch

from adp_training.compiler import compiled
from adp_training.engines.base import TIMESTEP, Engine, training_spec
from adp_training.engines.robot_header import robot_header
from adp_training.engines.table import Table

_SOURCE = Path(__file__).parent / "cpp" / "engine.cpp"
_SCALARS = {
    torch.float32: ["-DADP_SCALAR=float"],
    torch.float64: ["-DADP_SCALAR=double", "-DADP_LANES=1"],
}


class NativeEngine(Engine):
    """Runs in the precision of `table`, on as many threads as torch."""

    def __init__(self, variant: int, table: Table, compiler_flags: Sequence[str] = ()) -> None:
        model = training_spec(variant).compile()
        super().__init__(model, variant, table)
        flags = [*_SCALARS[table.data.dtype], *compiler_flags]
        library = ctypes.CDLL(str(compiled(_SOURCE, {"robot.hpp": robot_header(model)}, flags)))
        self.lanes: int = library.adp_lanes()
        self._step = library.adp_step
        self._step.restype = None

    def simulate(self, steps: int) -> None:
        data = self.table.data
        began = time.perf_counter()
        self._step(
            ctypes.c_void_p(data.data_ptr()),
            ctypes.c_long(data.stride(0)),
            self.table.count,
            steps,
            ctypes.c_double(TIMESTEP),
            torch.get_num_threads(),
        )
        self.physics_seconds += time.perf_counter() - began
