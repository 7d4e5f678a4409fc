"""Rewards for moving as the references do. A file here with a class `Prior` is a `prior.kind`."""

import importlib
import pkgutil


def prior_kinds() -> list[str]:
    return [found.name for found in pkgutil.iter_modules(__path__) if found.name[0] != "_"]


def prior_class(kind: str) -> type:
    """A subclass of `_base.Base`."""
    return importlib.import_module(f"{__name__}.{kind}").Prior
