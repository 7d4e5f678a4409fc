"""A run's checkpoint: its config and all that it has learned, as tensors and plain values."""

from dataclasses import dataclass
from pathlib import Path
from pickle import PickleError
from typing import Any

import torch
from pydantic import ValidationError

from adp_core.errors import AdpError
from adp_core.files import replacing
from adp_core.settings import overlaid
from adp_training.config import TrainConfig

FORMAT_VERSION = 2
FILE_NAME = "checkpoint.pt"
_UNNAMED: dict[str, Any] = {"robots": {"sensor_delay": (0, 0), "linkage_damping": (0, 0)}}
_UNNAMED |= {"actor": {"recovery_noise": 0}}
"""What a run was trained with if its checkpoint does not name these."""
_DAMAGE = PickleError, EOFError, RuntimeError, LookupError, ValueError, TypeError, OSError


@dataclass(frozen=True)
class Checkpoint:
    config: TrainConfig
    state: dict[str, Any]
    commit: str
    """Of the source that trained it."""

    def save(self, path: Path) -> None:
        config = self.config.model_dump(mode="json")
        content = {"config": config, "state": self.state, "commit": self.commit}
        with replacing(path) as file:
            torch.save(content | {"version": FORMAT_VERSION}, file)

    @classmethod
    def load(cls, path: Path) -> "Checkpoint":
        """`path` is a checkpoint or a run's folder. No code in the file is run."""
        path = path / FILE_NAME if path.is_dir() else path
        if not path.is_file():
            raise AdpError(f"there is no checkpoint at {path}. `adp train` makes one")
        try:
            content = torch.load(path, map_location="cpu", weights_only=True)
            if content["version"] != FORMAT_VERSION:
                raise AdpError(f"{path} has format {content['version']}, not {FORMAT_VERSION}")
            config = TrainConfig(**overlaid(_UNNAMED, content["config"]))
            return cls(config, content["state"], content["commit"])
        except ValidationError as error:  # Such as an observation that this source lacks.
            problem = error.errors()[0]["msg"].removeprefix("Value error, ")
            raise AdpError(f"{path} holds a recipe that cannot be used here: {problem}") from None
        except _DAMAGE:
            raise AdpError(f"{path} is damaged, or is not a checkpoint of ADP") from None
