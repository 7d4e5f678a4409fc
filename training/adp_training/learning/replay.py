"""Runs a function of thousands of small tensor operations as one CUDA graph."""

from collections.abc import Callable

import torch

_WARM_UP = 2
"""Ordinary calls before the recording, in which libraries and optimisers allocate their state."""


class Replayed:
    """`function` must keep all lasting state in tensors that it changes in place."""

    def __init__(self, function: Callable[[], None], generator: torch.Generator) -> None:
        self._function, self._generator = function, generator
        self._stream, self._graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        self._calls = 0

    def __call__(self) -> None:
        self._calls += 1
        if self._calls <= _WARM_UP:
            torch.cuda.synchronize()
            with torch.cuda.stream(self._stream):
                self._function()
            torch.cuda.synchronize()
            return
        if self._calls == _WARM_UP + 1:
            self._graph.register_generator_state(self._generator)
            with torch.cuda.graph(self._graph, stream=self._stream):
                self._function()
        self._graph.replay()
