"""Between the robot's sensors and the actor's network, and back. The policy file holds this too."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from adp_core import g1
from adp_core.g1 import DEFAULT_VARIANT, POLICY_STIFFNESS, VARIANTS, variant_of
from adp_training import symmetry

GYRO_SCALE = 0.4
_GRAVITY_SCALE = 2.0
_ANGLE_SCALE = 1.5
_SPEED_SCALE = 0.12
_ACTION_SCALE = 0.5
_LEGS = g1.LEG_JOINTS


def column(values: object, dtype: torch.dtype = torch.float32) -> Tensor:
    """Constants as a column, which broadcasts over environments."""
    return torch.tensor(np.asarray(values), dtype=dtype)[..., None]


class Observation(nn.Module):
    """Components come first and environments last.

    The memory holds the last action, then running averages of the pelvis's and the legs' past.
    """

    active: Tensor
    spread: Tensor
    pose: Tensor
    low: Tensor
    high: Tensor
    keep: Tensor

    def __init__(self, variant: int, traces: Sequence[float]) -> None:
        super().__init__()
        held = g1.joints_of("wrist") + variant_of(variant).locked_joints
        active = [joint for joint in range(g1.NUM_JOINTS) if joint not in held]
        # An action of 1 asks for a quarter of the joint's torque, or at least 0.35 rad.
        reach = np.maximum(
            VARIANTS[DEFAULT_VARIANT].motors.torque_limit / POLICY_STIFFNESS / 4, 0.35
        )
        buffers = {
            "active": torch.tensor(active),
            "spread": torch.tensor(np.diag(reach)[:, active], dtype=torch.float32),
            "pose": column(g1.DEFAULT_POSE),
            "low": column(((g1.TARGET_LOWER - g1.DEFAULT_POSE) / reach)[active]),
            "high": column(((g1.TARGET_UPPER - g1.DEFAULT_POSE) / reach)[active]),
            "keep": column(traces)[..., None],
        }
        for name, value in buffers.items():
            self.register_buffer(name, value, persistent=False)

        self.action_mirror = every = symmetry.joints(active)
        legs, pelvis = symmetry.joints(active[_LEGS]), symmetry.SPIN + symmetry.VECTOR
        trace = pelvis + legs + legs + legs
        memory = symmetry.joined([every, *[trace] * len(traces)])
        self.mirror = pelvis + every + every + symmetry.COMMAND + symmetry.SCALAR
        self.mirror += symmetry.signs(-1) + memory
        self.memory_size, self._trace_size = len(memory), len(trace)

    def sense(
        self,
        gyro: Tensor,
        down: Tensor,
        joint_pos: Tensor,
        joint_vel: Tensor,
        command: Tensor,
        memory: Tensor,
    ) -> Tensor:
        """The network's inputs. `down` is gravity's direction in the pelvis frame."""
        moving = (command.abs().sum(0, keepdim=True) * 20).clamp(max=1)
        return torch.cat(
            [
                gyro * GYRO_SCALE,
                torch.cat([down[:2], down[2:] + 1]) * _GRAVITY_SCALE,
                (joint_pos - self.pose).index_select(0, self.active) * _ANGLE_SCALE,
                joint_vel.index_select(0, self.active) * _SPEED_SCALE,
                command,
                moving,
                # The network is exactly symmetric. This input is not, so that a robot that stands
                # squarely can still choose a foot to start with.
                torch.full_like(moving, 0.2),
                memory,
            ]
        )

    def act(self, inputs: Tensor, action: Tensor) -> tuple[Tensor, Tensor]:
        """Joint targets (rad) for the network's `action`, and the next memory."""
        action = torch.minimum(torch.maximum(action, self.low), self.high)
        count, kept = len(self.active), action * _ACTION_SCALE
        angles, speeds = inputs[6:], inputs[6 + count :]
        now = torch.cat([inputs[:6], angles[_LEGS], speeds[_LEGS], kept[_LEGS]])
        past = inputs[len(self.mirror) - self.memory_size + count :]
        past = past.unflatten(0, (len(self.keep), self._trace_size))
        traces = (now + self.keep * (past - now)).flatten(0, 1)
        return self.pose + self.spread @ action, torch.cat([kept, traces])
