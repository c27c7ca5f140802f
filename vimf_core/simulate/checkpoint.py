"""The simulator's weight files."""

from functools import cache
from pathlib import Path

from safetensors.numpy import load_file

from .network import ContactNetwork

SHIPPED_WEIGHTS = Path(__file__).parent / "weights" / "contact.safetensors"


@cache
def shipped_network() -> ContactNetwork:
    return ContactNetwork({k: v.astype(float) for k, v in load_file(SHIPPED_WEIGHTS).items()})
