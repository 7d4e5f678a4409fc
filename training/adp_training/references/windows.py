"""Windows of the references' features, looked up by command and by velocity error."""

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor

from adp_core.errors import AdpError
from adp_training.features import Features
from adp_training.randomness import RandomSource
from adp_training.references.store import ReferenceSet
from adp_training.snapshot import Snapshot

PUSHED = 0.5
"""m/s. A robot with a larger velocity error is compared with recoveries, if the set has any."""
_NEIGHBOURS = 16
"""Of clips that are not periodic, this many windows nearest to a robot's situation serve it."""
_SITUATION_WEIGHTS = torch.tensor([0.5, 0.5, 0.3, 1.0, 1.0])


def situation_of(snapshot: Snapshot) -> Tensor:
    """Samples x 5: the command, and the planar velocity error."""
    return torch.cat([snapshot.command, snapshot.error[:2]]).T


class ReferenceWindows:
    """A window is `length` frames end to end, oldest first, that lie `spacing` frames apart.

    Arguments have samples in rows. A situation is that of a window's last frame.
    """

    def __init__(
        self, references: ReferenceSet, features: Features, length: int, spacing: int = 1
    ) -> None:
        snapshot = Snapshot.from_rows(references.build, torch.tensor(references.frames).T)
        self._frames, self._offsets = features(snapshot).T, spacing * torch.arange(length)
        lengths, strides = torch.tensor(references.lengths), references.strides
        starts, self._lengths = lengths.cumsum(0) - lengths, lengths[:strides]
        # Strides are periodic, so the shorter ones are padded with their own first windows.
        phases = torch.arange(max(self._lengths.tolist(), default=0))[:, None] + self._offsets
        frames = starts[:strides, None, None] + phases % self._lengths[:, None, None]
        self._windows = self._frames[frames].flatten(2).contiguous()
        """Strides x phases x window."""
        self._squares = self._windows.square().sum(2)
        self._commands = snapshot.command[:, starts[:strides]]
        self._looked_up = torch.zeros(0, 3), torch.zeros(0, dtype=torch.long)

        span, others = int(self._offsets[-1]), zip(starts[strides:], lengths[strides:], strict=True)
        firsts = [first for start, n in others for first in range(start, start + n - span)]
        self._firsts = torch.tensor(firsts, dtype=torch.long)
        """Of each window that lies within a clip that is not periodic."""
        self._tree = KDTree(situation_of(snapshot)[self._firsts + span] * _SITUATION_WEIGHTS)
        if not strides and len(firsts) < _NEIGHBOURS:
            raise AdpError("the reference clips are too short for the prior's window")

    def _strides(self, commands: Tensor) -> Tensor:
        """The stride with the nearest command. Only rows that changed take work."""
        last, clips = self._looked_up
        if last.shape != commands.shape:
            last, clips = commands + 1, torch.zeros(len(commands), dtype=torch.long)
        new = (commands != last).any(1)
        nearness = commands[new] @ self._commands - self._commands.square().sum(0) / 2
        clips[new] = torch.from_numpy(nearness.numpy().argmax(1))
        self._looked_up = commands.clone(), clips
        return clips

    def _neighbours(self, situations: Tensor) -> Tensor:
        """Samples x `_NEIGHBOURS` x length: the frames of the windows nearest to each situation."""
        _, nearest = self._tree.query(situations * _SITUATION_WEIGHTS, _NEIGHBOURS)
        return self._firsts[torch.from_numpy(np.asarray(nearest)), None] + self._offsets

    def draw(self, situations: Tensor, random: RandomSource) -> Tensor:
        """For each situation: a random window of its command's stride, or of a like recovery."""
        draws = random.subset(len(situations)).integers(2**30)
        if not len(self._lengths):
            return self._draw_neighbour(situations, draws)
        clips = self._strides(situations[:, :3])
        windows = self._windows[clips, draws % self._lengths[clips]]
        if len(self._firsts) >= _NEIGHBOURS:
            pushed = situations[:, 3:].norm(dim=1) > PUSHED
            windows[pushed] = self._draw_neighbour(situations[pushed], draws[pushed])
        return windows

    def _draw_neighbour(self, situations: Tensor, draws: Tensor) -> Tensor:
        frames = self._neighbours(situations)[torch.arange(len(draws)), draws % _NEIGHBOURS]
        return self._frames[frames].flatten(1)

    def distance(self, windows: Tensor, situations: Tensor) -> Tensor:
        """The RMS difference from each window to the nearest one of its command's stride.

        In a set without strides, it is to the nearest of those that `draw` could give.
        """
        if not len(self._lengths):
            near = self._frames[self._neighbours(situations)].flatten(2)
            return (near - windows[:, None]).square().mean(2).amin(1).sqrt_()
        clips, windows = self._strides(situations[:, :3]), windows.contiguous()
        products = windows[:, None].bmm(self._windows.index_select(0, clips).mT)[:, 0]
        least = self._squares.index_select(0, clips).sub_(products, alpha=2).amin(1)
        return ((least + windows.square().sum(1)) / windows.shape[1]).clamp_(min=0).sqrt_()
