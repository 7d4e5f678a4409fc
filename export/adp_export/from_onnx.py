"""Writes another project's G1 walking policy as a policy file."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from adp_core import policy_format
from adp_core.errors import AdpError
from adp_core.g1 import STANDARD
from adp_core.policy import Policy
from adp_core.slots import NUM_SLOTS
from adp_export import unitree
from adp_export.external_data import inline_weights
from adp_export.foreign import ForeignRecipe, read_recipe, refuse_unmeant_gains, variants_with
from adp_export.wrapper import wrap
from adp_export.writer import TRAINED_POLICY, write_policy

CAUTIOUS_COMMAND_RANGES = ((-0.5, 0.5), (-0.3, 0.3), (-0.5, 0.5))
"""For a network whose metadata does not say what it was trained for."""


def import_policy(
    source: Path,
    path: Path,
    *,
    variants: Sequence[int] | None = None,
    command_ranges: ArrayLike | None = None,
    deploy: Path | None = None,
    phase_threshold: float | None = None,
) -> Policy:
    """Wrap the ONNX file `source`, from Unitree, holosoma or mjlab, and write it to `path`.

    The default for `variants` is the first build with the network's joints. `command_ranges`
    replaces those that it states: see `write_policy`. `deploy` is Unitree's `deploy.yaml`, if it is
    not in its usual place. Under a command of the size `phase_threshold`, its gait phase is zero.
    """
    data = policy_format.read_bytes(source)
    try:
        network = policy_format.decode_model(data)
        inputs = [source, *inline_weights(network, source)]
        network = policy_format.parse_model(network.SerializeToString())
        metadata = policy_format.metadata_of(network)
        recipe, deploy = _find_recipe(source, metadata, deploy, phase_threshold)
        TRAINED_POLICY.check_output(path, force=True, inputs=[*inputs, deploy])
        refuse_unmeant_gains(recipe)
        if command_ranges is None:
            command_ranges = recipe.command_ranges or CAUTIOUS_COMMAND_RANGES
        provenance: dict[str, object] = {
            "imported_from": recipe.project,
            "source": source.name,
            "source_sha256": hashlib.sha256(data).hexdigest(),
            "observations": [term.name for term in recipe.observations],
        }
        if "gait_phase" in (term.signal for term in recipe.observations):
            provenance["phase_threshold"] = recipe.phase_threshold
        return write_policy(
            wrap(network, recipe),
            path,
            variants=variants or [min(variants_with(recipe.joint_names))],
            command_ranges=command_ranges,
            provenance=provenance,
            # On a build that has them, the joints that the network leaves out are held at zero.
            stiffness=recipe.to_slots(recipe.stiffness, STANDARD.stand_stiffness),
            damping=recipe.to_slots(recipe.damping, STANDARD.stand_damping),
            default_pose=recipe.to_slots(recipe.default_pose, np.zeros(NUM_SLOTS)),
        )
    except AdpError as error:
        raise AdpError(f"cannot import {source}: {error}") from None


def _find_recipe(
    source: Path, metadata: dict[str, str], deploy: Path | None, phase_threshold: float | None
) -> tuple[ForeignRecipe, Path | None]:
    """A `deploy.yaml` comes before the metadata, as it does on the vendor's robots."""
    if policy_format.HEADER_KEY in metadata:
        raise AdpError("it is an ADP policy file already")
    if phase_threshold is None:
        from_mjlab = "observation_names" in metadata
        phase_threshold = unitree.MJLAB_PHASE_THRESHOLD if from_mjlab else 0.0
    elif not 0 <= phase_threshold <= 1:
        raise AdpError("the phase threshold must be from 0 to 1")
    if deploy:
        return unitree.read_deployment(deploy, phase_threshold), deploy
    own = read_recipe(metadata)
    if (own is None or own.project == "mjlab") and (found := unitree.find_deployment(source)):
        deployed = unitree.read_deployment(found, phase_threshold)
        if own and (what := unitree.disagreement(deployed, own)):
            raise AdpError(
                f"its metadata and {found} differ in {what}. Name that file with --deploy to go "
                "by it, or copy the network to another folder to go by the metadata"
            )
        return deployed, found
    if own is None:
        raise AdpError(
            "its metadata has neither holosoma's 'dof_names' nor mjlab's 'observation_names', and "
            f"no {unitree.FILE_NAME} lies beside it or in ../params. Name one with --deploy"
        )
    return own, None
