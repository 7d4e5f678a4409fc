import pytest
import torch

from adp_core.g1 import STANDARD
from adp_training.config import Commands
from adp_training.references.generate import generate_references

NARROW = Commands(forward=(-0.2, 0.4), left=0.1, yaw=0.0)


@pytest.fixture(autouse=True)
def one_thread():
    torch.set_num_threads(1)


@pytest.fixture(scope="session")
def narrow_commands():
    return NARROW


@pytest.fixture(scope="session")
def references():
    return generate_references(NARROW, STANDARD)
