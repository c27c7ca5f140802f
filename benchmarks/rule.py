"""What the contact network buys, against the best rule by hand: python benchmarks/rule.py

The rule makes a contact stiff inside its friction cone and soft outside. It is written as weights
for the same perceptron, so both run the same code with the true friction. Its three constants are
the best of a grid, on other scenes than those that are reported.
"""

from itertools import product

import numpy as np
from common import print_table

from vimf_core.common import Array
from vimf_core.scene.scene import Scene
from vimf_core.simulate.network import ContactNetwork, untrained_weights
from vimf_core.simulate.pgds import run
from vimf_core.simulate.system import State, System
from vimf_core.simulate.weights_file import shipped_network
from vimf_core.simulate.world import World
from vimf_core.training.scenes import episode

BEST = (2.5, 0.15, 0.85)
GRID = ((1.5, 2.0, 2.5, 3.0), (0.0, 0.15, 0.3, 0.5), (0.7, 0.85, 1.0))
GIVE_UP = 20_000
"""A rule that diverges is stopped after this many rounds in a scene."""
TUNING_SEED, SEED, SCENES = 4001, 4002, 64
WITHIN_CONE_FEATURES = slice(3, 6)


def rule(
    inside: float = BEST[0], outside: float = BEST[1], bold: float = BEST[2]
) -> ContactNetwork:
    """Takes the firmness inside and outside the cone, and the weight behind the relaxation."""
    weights = {key: 0 * value for key, value in untrained_weights(0).items()} | {"law": np.ones(3)}
    weights["round.0.weight"][WITHIN_CONE_FEATURES, :3] = np.eye(3)
    weights["round.1.weight"][:3, :3] = np.eye(3)
    weights["round.2.weight"][:3, :3] = (inside - outside) * np.eye(3)
    weights["round.2.bias"][:4] = outside, outside, outside, bold
    return ContactNetwork(weights)


def effort(scene: Scene, network: ContactNetwork) -> Array:
    """Returns the solves and the rounds [2] that 16 units of sqrt(size / g) take."""
    system = System(scene)
    twists = np.array([[*body.velocity, *body.spin] for body in scene.bodies])
    state = State.from_bodies(system, scene.positions[None], scene.rotations[None], twists[None])
    world = World(system, network, sleep=True)

    def simulate() -> None:
        world.reset(*state.copy_number(0, system), system.free)
        run(world, [], 16 * system.time_unit, decided=lambda *_: world["step"]["rounds"] > GIVE_UP)

    world.with_room(simulate)
    return np.array([world.step["solves"], world.step["rounds"]])


def total_effort(scenes: list[Scene], network: ContactNetwork) -> Array:
    return np.sum([effort(scene, network) for scene in scenes], axis=0)


if __name__ == "__main__":
    tuning = [episode(TUNING_SEED, number)[0] for number in range(8)]
    best = min(product(*GRID), key=lambda values: total_effort(tuning, rule(*values))[1])
    scenes = [episode(SEED, number)[0] for number in range(SCENES)]
    networks = {"Shipped network": shipped_network(), f"Rule {best}": rule(*best)}
    totals = {name: total_effort(scenes, network) for name, network in networks.items()}
    print_table(
        [f"{SCENES} random scenes", "Solves", "Rounds", "Rounds for each solve"],
        ([name, *total, f"{total[1] / total[0]:.2f}"] for name, total in totals.items()),
    )
