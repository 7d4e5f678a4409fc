"""Compiles the native engine for this machine, and caches the library."""

import hashlib
import os
import platform
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from adp_core.errors import AdpError

_SOURCES = Path(__file__).parent / "cpp"
_FLAGS = ["-std=c++17", "-O2", "-ftree-vectorize", "-fno-math-errno", "-ffp-contract=fast", "-fPIC"]
if platform.machine() == "x86_64":
    _FLAGS += ["-march=native", "-mprefer-vector-width=512"]
else:
    _FLAGS += ["-mcpu=native"]
if sys.platform != "darwin":  # Apple's compiler has no OpenMP, so the engine takes one core there.
    _FLAGS += ["-fopenmp"]


def compiled_engine(header: str, flags: Sequence[str]) -> Path:
    """The library for this processor. `flags` come last, so they can choose another."""
    compiler = os.environ.get("CXX") or "c++"
    if shutil.which(compiler) is None:
        raise AdpError(
            f"'{compiler}' was not found, and the native engine needs a C++17 compiler. "
            "Install one (Debian and Ubuntu: sudo apt install g++; macOS: xcode-select --install), "
            "name one in CXX, or train with engine=mujoco"
        )
    command = [compiler, *_FLAGS, *flags]
    # The predefined macros name the compiler and the instruction set, so that machines which share
    # a home folder never share a library.
    machine = _run([*command, "-dM", "-E", "-x", "c++", os.devnull])
    sources = [path.read_text() for path in sorted(_SOURCES.iterdir())]
    digest = hashlib.sha256(repr((command, header, machine, sources)).encode()).hexdigest()
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "adp"
    library = cache / f"engine-{digest[:20]}.so"
    if not library.exists():
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as folder:
            built = Path(folder, library.name)
            Path(folder, "robot.hpp").write_text(header)
            _run(
                [*command, "-shared", f"-I{folder}", str(_SOURCES / "engine.cpp"), "-o", str(built)]
            )
            built.replace(library)
    return library


def _run(command: Sequence[str]) -> str:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise AdpError(
            f"The native engine did not compile; engine=mujoco needs no compiler.\n"
            f"{shlex.join(command)}\n{done.stderr[:4000]}"
        )
    return done.stdout
