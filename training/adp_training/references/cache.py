"""Reference sets that have been solved before, kept by all that decides them."""

import contextlib
from importlib.metadata import version
from pathlib import Path

from adp_core.build import Build
from adp_core.errors import AdpError
from adp_core.urdf import urdf_text
from adp_sim import model
from adp_training import snapshot
from adp_training.cache import cache_folder, digest
from adp_training.config import Commands
from adp_training.references.store import ReferenceSet


def references_for(commands: Commands, build: Build, workers: int = 0) -> ReferenceSet:
    """From the cache, or else solved by `workers` processes, where 0 takes every core."""
    sources = sorted(Path(__file__).parent.glob("*.py"))
    sources += [Path(snapshot.__file__), Path(model.__file__)]
    robot = urdf_text(build), build.pose.tolist(), build.lower.tolist(), build.upper.tolist()
    code = [source.read_bytes() for source in sources], version("casadi")
    key = digest(repr((commands.ranges, robot, code)).encode())
    path = cache_folder() / f"references-{key}.npz"
    with contextlib.suppress(AdpError):  # It is absent or damaged.
        return ReferenceSet.load(path, build)
    from adp_training.references.generate import generate_references  # CasADi loads slowly.

    references = generate_references(commands, build, workers)
    with contextlib.suppress(AdpError):  # A cache that cannot be written costs only time.
        references.save(path)
    return references
