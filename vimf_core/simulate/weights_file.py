"""Reads the simulator's weight files, without running anything that is in them."""

import pickle
from functools import cache
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file, save

from ..common import Array, InputError
from ..scene.files import replacing
from .network import ContactNetwork, upgraded

SHIPPED_WEIGHTS = Path(__file__).parent / "weights" / "contact.safetensors"
PAPER_WEIGHTS = SHIPPED_WEIGHTS.with_name("paper.safetensors")
WEIGHT_FILES = (".safetensors", ".pth", ".pt")


@cache
def shipped_network() -> ContactNetwork:
    return ContactNetwork(read_weights(SHIPPED_WEIGHTS))


def read_weights(path: Path) -> dict[str, Array]:
    """Reads safetensors, or a torch checkpoint such as the authors' best_model.pth, in float64."""
    if not path.is_file() or path.suffix.lower() not in WEIGHT_FILES:
        raise InputError(f"There is no weights file {path}; give one of {', '.join(WEIGHT_FILES)}.")
    try:
        weights = load_file(path) if path.suffix.lower() == ".safetensors" else _read_torch(path)
    except (
        SafetensorError,
        pickle.UnpicklingError,
        RuntimeError,
        EOFError,
        AttributeError,
        TypeError,
    ):
        raise InputError(
            f"{path.name} is damaged, or holds more than weights; get a fresh copy of it."
        ) from None
    if not all(np.isfinite(value).all() for value in weights.values()):
        raise InputError(f"{path.name} holds weights that are not finite; train it again.")
    return upgraded({key: value.astype(float) for key, value in weights.items()})


def read_metadata(path: Path) -> dict[str, str]:
    """Returns the metadata of a file that `read_weights` accepts. A torch checkpoint has none."""
    if path.suffix.lower() != ".safetensors":
        return {}
    with safe_open(path, "numpy") as file:
        return file.metadata() or {}


def write_weights(path: Path, weights: dict[str, Array], command: str, **metadata: str) -> None:
    """Writes float32 safetensors that record the command which made them."""
    arrays = {key: np.ascontiguousarray(value, np.float32) for key, value in weights.items()}
    with replacing(path) as temporary:
        temporary.write_bytes(save(arrays, {"command": command, **metadata}))


def _read_torch(path: Path) -> dict[str, Array]:
    import torch

    # The authors saved their loss as a NumPy scalar, whose module depends on NumPy's version.
    scalar = np.float64(0).__reduce__()[0]
    assert callable(scalar)
    names = [(scalar, f"numpy.{core}.multiarray.scalar") for core in ("core", "_core")]
    with torch.serialization.safe_globals([*names, np.dtype, np.dtypes.Float64DType]):
        saved = torch.load(path, "cpu", weights_only=True)
    return {
        key: value.float().numpy() for key, value in saved.get("model_state_dict", saved).items()
    }
