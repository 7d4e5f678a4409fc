"""Compiles C++ for this machine, and caches the library."""

import ctypes
import os
import platform
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from adp_core.errors import AdpError
from adp_training.cache import cache_folder, digest

_FLAGS = [
    "-std=c++17",
    "-O3",
    "-fno-math-errno",
    "-fno-trapping-math",
    "-ffp-contract=fast",
    "-fPIC",
]
if platform.machine() == "x86_64":
    _FLAGS += ["-march=native", "-mprefer-vector-width=512"]
else:
    _FLAGS += ["-mcpu=native"]


def _compiler() -> str:
    return os.environ.get("CXX") or "c++"


def can_compile() -> bool:
    return shutil.which(_compiler()) is not None


def load_compiled(source: Path, headers: Mapping[str, str], flags: Sequence[str]) -> ctypes.CDLL:
    """The library for this processor. `CXXFLAGS` and `flags` come last, and can choose another.

    `headers` are the names and texts of files to include that are not beside `source`.
    """
    if not can_compile():
        raise AdpError(
            f"'{_compiler()}' was not found, and the native engine needs a C++17 compiler. "
            "Install one (Debian and Ubuntu: sudo apt install g++; macOS: xcode-select --install), "
            "name one in CXX, or train with engine=mujoco"
        )
    command = [_compiler(), *_FLAGS, *shlex.split(os.environ.get("CXXFLAGS", "")), *flags]
    # The predefined macros name the compiler and the instruction set, so that machines which share
    # a home folder never share a library.
    machine = _run([*command, "-dM", "-E", "-x", "c++", os.devnull])
    sources = [path.read_text() for path in sorted(source.parent.iterdir())]
    key = digest(repr((command, headers, machine, sources)).encode())
    cache, stem = cache_folder(), f"{source.stem}-{key}"
    # A library's name ends with the digest of its content: loading a damaged one would crash.
    for library in cache.glob(f"{stem}-*.so"):
        if library.stem.endswith(digest(library.read_bytes())):
            return ctypes.CDLL(str(library))
        library.unlink(missing_ok=True)
    cache.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache) as folder:
        for name, text in headers.items():
            Path(folder, name).write_text(text)
        built = Path(folder, stem)
        _run([*command, "-shared", f"-I{folder}", str(source), "-o", str(built)])
        return ctypes.CDLL(str(built.replace(cache / f"{stem}-{digest(built.read_bytes())}.so")))


def _run(command: Sequence[str]) -> str:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise AdpError(
            f"The C++ did not compile. Name another compiler in CXX, or train without one: "
            "CXX=none and engine=mujoco.\n"
            f"{shlex.join(command)}\n{done.stderr[:4000]}"
        )
    return done.stdout
