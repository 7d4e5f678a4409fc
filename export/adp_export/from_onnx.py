"""Writes another project's G1 walking policy as a policy file."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from numpy.typing import ArrayLike

from adp_core import policy_format
from adp_core.errors import AdpError
from adp_core.g1 import STANDARD
from adp_core.policy import Policy
from adp_export.foreign import read_recipe
from adp_export.wrapper import wrap
from adp_export.writer import TRAINED_POLICY, write_policy

CAUTIOUS_COMMAND_RANGES = ((-0.5, 0.5), (-0.3, 0.3), (-0.5, 0.5))
"""For a network whose metadata does not say what it was trained for."""


def import_policy(
    source: Path,
    path: Path,
    *,
    variants: Sequence[int] = (STANDARD.variant,),
    command_ranges: ArrayLike | None = None,
) -> Policy:
    """Wrap the ONNX file `source`, from holosoma or with mjlab's metadata, and write it to `path`.

    `command_ranges` replaces those of the metadata: see `write_policy`.
    """
    data = policy_format.read_bytes(source)
    TRAINED_POLICY.check_output(path, force=True, inputs=[source])
    try:
        network = policy_format.parse_model(data)
        recipe = read_recipe(policy_format.metadata_of(network))
        if command_ranges is None:
            command_ranges = recipe.command_ranges or CAUTIOUS_COMMAND_RANGES
        return write_policy(
            wrap(network, recipe),
            path,
            variants=variants,
            command_ranges=command_ranges,
            provenance={
                "imported_from": recipe.project,
                "source": source.name,
                "source_sha256": hashlib.sha256(data).hexdigest(),
                "observations": [term.name for term in recipe.observations],
            },
            stiffness=recipe.stiffness[recipe.slot_order],
            damping=recipe.damping[recipe.slot_order],
            default_pose=recipe.default_pose[recipe.slot_order],
        )
    except AdpError as error:
        raise AdpError(f"cannot import {source}: {error}") from None
