"""Rewards for moving as the references do. A file here with a class `Prior` is a `prior.kind`."""

import importlib


def prior_class(kind: str) -> type:
    """A subclass of `_base.Base`."""
    return importlib.import_module(f"{__name__}.{kind}").Prior
