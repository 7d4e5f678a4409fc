"""Windows of the references' features, looked up by command."""

import torch
from torch import Tensor

from adp_training.features import Features
from adp_training.randomness import RandomSource
from adp_training.references.store import ReferenceSet
from adp_training.snapshot import Snapshot


class ReferenceWindows:
    """A window is `length` frames end to end, oldest first. Arguments have samples in rows."""

    def __init__(self, references: ReferenceSet, features: Features, length: int) -> None:
        snapshot = Snapshot.from_rows(references.build, torch.tensor(references.frames).T)
        self._lengths = lengths = torch.tensor(references.lengths)
        starts = lengths.cumsum(0) - lengths
        # Clips are periodic, so the shorter ones are padded with their own first windows.
        phases = torch.arange(lengths.max().item())[:, None] + torch.arange(length)
        frames = starts[:, None, None] + phases % lengths[:, None, None]
        self._windows = features(snapshot).T[frames].flatten(2).contiguous()
        """Clips x phases x window."""
        self._squares = self._windows.square().sum(2)
        self._commands = snapshot.command[:, starts]
        self._looked_up = torch.zeros(0, 3), torch.zeros(0, dtype=torch.long)

    def _clips(self, commands: Tensor) -> Tensor:
        """The clip with the nearest command. Only rows that changed take work."""
        last, clips = self._looked_up
        if last.shape != commands.shape:
            last, clips = commands + 1, torch.zeros(len(commands), dtype=torch.long)
        new = (commands != last).any(1)
        nearness = commands[new] @ self._commands - self._commands.square().sum(0) / 2
        clips[new] = torch.from_numpy(nearness.numpy().argmax(1))
        self._looked_up = commands.clone(), clips
        return clips

    def draw(self, commands: Tensor, random: RandomSource) -> Tensor:
        """A random window from each command's clip."""
        clips, phases = self._clips(commands), random.subset(len(commands)).integers(2**30)
        return self._windows[clips, phases % self._lengths[clips]]

    def distance(self, windows: Tensor, commands: Tensor) -> Tensor:
        """The RMS difference from each window to the nearest one of its command's clip."""
        clips, windows = self._clips(commands), windows.contiguous()
        products = windows[:, None].bmm(self._windows.index_select(0, clips).mT)[:, 0]
        least = self._squares.index_select(0, clips).sub_(products, alpha=2).amin(1)
        return ((least + windows.square().sum(1)) / windows.shape[1]).clamp_(min=0).sqrt_()
