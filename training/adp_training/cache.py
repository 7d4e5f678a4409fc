"""Where compiled libraries and solved references are kept between runs."""

import hashlib
import os
from pathlib import Path


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "adp"


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:20]
