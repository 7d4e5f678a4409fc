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
_THIS_CPU = "-march=native" if platform.machine() == "x86_64" else "-mcpu=native"


def compile_for_cpu(header: str, flags: Sequence[str] = ()) -> Path:
    """The library for this processor. `flags` come last, so they can choose another."""
    compiler = _find(
        os.environ.get("CXX", "c++"),
        "a C++17 compiler. Install one (Debian and Ubuntu: sudo apt install g++; macOS: "
        "xcode-select --install), name one in CXX, or train with engine=mujoco",
    )
    command = [
        *compiler,
        _THIS_CPU,
        "-O2",
        "-ftree-vectorize",
        "-fno-math-errno",
        "-ffp-contract=fast",
        "-fPIC",
    ]
    if sys.platform != "darwin":
        command.append("-fopenmp")
    if platform.machine() == "x86_64":
        command.append("-mprefer-vector-width=512")
    command += flags
    # The predefined macros name the compiler and the instruction set, so that machines which share
    # a home folder never share a library.
    machine = _run([*command, "-dM", "-E", "-x", "c++", os.devnull])
    return _build(command, "cpu.cpp", header, machine)


def compile_for_gpu(header: str, capability: tuple[int, int], flags: Sequence[str] = ()) -> Path:
    """The library for an NVIDIA GPU of this compute `capability`."""
    compiler = _find("nvcc", "nvcc for a GPU. Install the CUDA toolkit, or train with device=cpu")
    command = [*compiler, "-O3", "-arch=sm_{}{}".format(*capability), "-DADP_LANES=1", *flags]
    command += ["--use_fast_math", "-Xcompiler=-fPIC"]
    return _build(command, "cuda.cu", header, _run([*compiler, "--version"]))


def _find(name: str, need: str) -> list[str]:
    command = shlex.split(name)
    if not command or shutil.which(command[0]) is None:
        raise AdpError(f"'{name}' was not found. The native engine needs {need}.")
    return command


def _build(command: Sequence[str], source: str, header: str, machine: str) -> Path:
    sources = [path.read_text() for path in sorted(_SOURCES.iterdir())]
    digest = hashlib.sha256(repr((command, header, machine, sources)).encode()).hexdigest()
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "adp"
    library = cache / f"engine-{digest[:20]}.so"
    if not library.exists():
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as folder:
            built = Path(folder, library.name)
            Path(folder, "robot.hpp").write_text(header)
            files = [f"-I{folder}", str(_SOURCES / source), "-o", str(built)]
            _run([*command, "-std=c++17", "-shared", *files])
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
