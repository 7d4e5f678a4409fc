"""The vectorised engine in `cpp/`, behind the engine interface."""

import ctypes
import time
from collections.abc import Sequence
from pathlib import Path

import torch

from adp_core.build import Build
from adp_training.compiler import load_compiled
from adp_training.engines.base import TIMESTEP, Engine, training_spec
from adp_training.engines.robot_header import robot_header

_SOURCE = Path(__file__).parent / "cpp" / "engine.cpp"
_FLOAT, _DOUBLE = ["-DADP_SCALAR=float"], ["-DADP_SCALAR=double", "-DADP_LANES=1"]
_REORDERING = ["-fassociative-math", "-fno-signed-zeros"]
"""These let sums of products become chains of fused multiply-adds."""


class NativeEngine(Engine):
    """Runs in single or `double` precision."""

    def __init__(
        self, build: Build, count: int, double: bool = False, flags: Sequence[str] = ()
    ) -> None:
        dtype, scalar = (torch.float64, _DOUBLE) if double else (torch.float32, _FLOAT)
        super().__init__(build, training_spec(build).compile(), count, dtype)
        headers = {"robot.hpp": robot_header(build, self.model, self.table)}
        self._library = load_compiled(_SOURCE, headers, [*scalar, *_REORDERING, *flags])
        self.lanes: int = self._library.adp_lanes()

    def simulate(self, steps: int) -> None:
        data, began = self.table.data, time.perf_counter()
        table = ctypes.c_void_p(data.data_ptr()), ctypes.c_long(data.stride(0)), self.table.count
        self._library.adp_step(*table, steps, ctypes.c_double(TIMESTEP))
        self.physics_seconds += time.perf_counter() - began
