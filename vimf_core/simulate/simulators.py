"""Gives the contact network, the paper's network and the teacher engine one interface."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from itertools import chain
from pathlib import Path

from ..common import Array, InputError, Progress, no_progress
from ..scene.rollout import Rollout
from ..scene.scene import Scene
from . import assemblies, pgds
from .launch import Launch, RollOut, TryOut
from .network import ContactNetwork, untrained_weights
from .weights_file import PAPER_WEIGHTS, read_weights

CONTACT, PAPER, TEACHER = "contact", "paper", "teacher"


@dataclass(frozen=True)
class Simulator:
    """Holds one simulator.

    `roll_out` makes the motion. `try_out` runs the many trials of a search, so it is quick.
    """

    name: str
    roll_out: RollOut
    try_out: TryOut = pgds.roll_out


SHIPPED = Simulator(CONTACT, partial(assemblies.roll_out, pgds.roll_out))


def built_in_simulators() -> list[str]:
    return [CONTACT, PAPER, TEACHER] if find_spec("rapier3d") else [CONTACT, PAPER]


def load_simulator(choice: str | Path, device: str = "cpu", sleep: bool = True) -> Simulator:
    """Loads `CONTACT`, `PAPER`, `TEACHER` or a weights file, whose keys decide which network runs.

    Args:
        device: for the paper's network. The contact network's arrays are too small for a GPU.
        sleep: whether a network lets resting bodies sleep.
    """
    if choice == CONTACT:
        return Simulator(CONTACT, partial(assemblies.roll_out, partial(pgds.roll_out, sleep=sleep)))
    if choice == PAPER:
        return Simulator(
            PAPER, _paper_simulator(PAPER_WEIGHTS, read_weights(PAPER_WEIGHTS), device, sleep)
        )
    if choice == TEACHER:
        if TEACHER not in built_in_simulators():
            raise InputError('The teacher engine is not installed; run: pip install ".[teacher]"')
        from .teacher import roll_out

        return Simulator(TEACHER, partial(_only_loose_bodies, "The teacher engine", roll_out))
    path = Path(choice)
    if path.suffix.lower() != ".safetensors":
        _require_torch()
    weights = read_weights(path)
    if is_contact_network(weights):
        run = partial(pgds.roll_out, network=ContactNetwork(weights), sleep=sleep)
        return Simulator(path.name, partial(assemblies.roll_out, run), run)
    return Simulator(path.name, _paper_simulator(path, weights, device, sleep))


def is_contact_network(weights: dict[str, Array]) -> bool:
    return _shapes(weights) == _shapes(untrained_weights(0))


def _paper_simulator(path: Path, weights: dict[str, Array], device: str, sleep: bool) -> RollOut:
    _require_torch()
    import torch

    from .paper.layouts import layout_of
    from .paper.network import PaperNetwork
    from .paper.rollout import roll_out

    network = PaperNetwork()
    if _shapes(weights) != {key: tuple(v.shape) for key, v in network.state_dict().items()}:
        raise InputError(
            f"{path.name} holds neither the contact network nor the paper's; choose the authors' "
            "best_model.pth, or a file from vimf train-pgds."
        )
    network.load_state_dict({key: torch.from_numpy(value) for key, value in weights.items()})
    run = partial(roll_out, network.to(device), layout=layout_of(path), sleep=sleep)
    return partial(_only_loose_bodies, "The paper's network", run)


def _only_loose_bodies(
    name: str,
    roll_out: RollOut,
    scene: Scene,
    variants: Sequence[Sequence[Launch]],
    seconds: float,
    progress: Progress = no_progress,
) -> list[Rollout]:
    """Runs a simulator that knows no joints, drives or pieces, or refuses the first of them."""
    joints = (f"the {type(b.joint).__name__.lower()} of {b.label}" for b in scene.bodies if b.joint)
    driven = (scene.bodies[each.body] for launches in variants for each in launches if each.driven)
    fragile = (f"the breaking of {body.label}" for body in scene.bodies if body.spec.breaks)
    heaps = (f"the loose grains of {b.label}" for b in scene.bodies if b.grains is not None)
    for what in chain(
        joints, fragile, heaps, (f"the turn or move of {body.label}" for body in driven)
    ):
        raise InputError(f"{name} cannot simulate {what}; choose the simulator '{CONTACT}'.")
    return roll_out(scene, variants, seconds, progress)


def _shapes(weights: dict[str, Array]) -> dict[str, tuple[int, ...]]:
    return {key: value.shape for key, value in weights.items()}


def _require_torch() -> None:
    if not find_spec("torch"):
        raise InputError("The paper's network needs torch; run: pip install torch")
