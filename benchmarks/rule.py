"""What the contact network buys, against the best rule by hand: python benchmarks/rule.py

The rule makes a contact stiff inside its friction cone and soft outside. It is written as weights
for the same perceptron, so both run the same code with the true friction. Its ten constants are
searched for on other scenes than those that are reported.
"""

from itertools import product

import numpy as np
from common import print_table
from engines import placed

from vimf_core.common import Array, length
from vimf_core.scene.scene import Scene
from vimf_core.simulate.network import ContactNetwork
from vimf_core.simulate.pgds import roll_out, run, starting_state
from vimf_core.simulate.system import System
from vimf_core.simulate.weights_file import shipped_network
from vimf_core.simulate.world import World
from vimf_core.training.rule import PLAIN, rule
from vimf_core.training.scenes import episode

BEST = (2.9, 1.9, 2.1, 0.15, 0.15, 0.15, 0.85, 0.85, 0.95, 0.0)
"""`best_constants` gave these."""
FIRST_CHANGES = (0.8, 0.8, 0.8, 0.3, 0.3, 0.3, 0.2, 0.2, 0.2, 0.1)
STIFF = 5.0
"""The rule needs about this firmness inside the cone to hold a tall stack."""
GIVE_UP = 20_000
"""A rule that diverges is stopped after this many rounds in a scene."""
TUNING_SEED, TUNING_SCENES, SEED, SCENES = 4001, 24, 4002, 64


def best_rule() -> ContactNetwork:
    return rule(BEST)


def effort(scene: Scene, network: ContactNetwork) -> Array:
    """Returns the solves and the rounds [2] that 16 units of sqrt(size / g) take."""
    system = System(scene)
    world = World(system, network, sleep=True)

    def simulate() -> None:
        world.reset(*starting_state(system).copy_number(0, system), system.free)
        run(world, [], 16 * system.time_unit, decided=lambda *_: world["step"]["rounds"] > GIVE_UP)

    world.with_room(simulate)
    return np.array([world.step["solves"], world.step["rounds"]])


def total_effort(scenes: list[Scene], network: ContactNetwork) -> Array:
    return np.sum([effort(scene, network) for scene in scenes], axis=0)


def best_constants() -> Array:
    """Changes one constant at a time, by less in each pass, and keeps what saves rounds."""
    scenes = [episode(TUNING_SEED, number)[0] for number in range(TUNING_SCENES)]
    best, least = np.array(PLAIN), total_effort(scenes, rule())[1]
    for share, change, sign in product((1, 0.5, 0.25), np.diag(FIRST_CHANGES), (1, -1)):
        tried = (best + sign * share * change).round(3)
        if (rounds := total_effort(scenes, rule(tried))[1]) < least:
            best, least = tried, rounds
    return best


def stack_drift(network: ContactNetwork) -> float:
    """Returns the farthest that any of 16 stacked cubes moves in 5 s awake, in its sides."""
    stack = placed([("box", (0.1,) * 3, (0.003 * np.sin(k), 0.05 + 0.1 * k, 0)) for k in range(16)])
    positions = roll_out(stack, [[]], 5, network=network, sleep=False)[0].positions
    return float(length(positions - positions[0]).max() / 0.1)


if __name__ == "__main__":
    constants = best_constants()
    print("The rule's constants:", constants.tolist())
    scenes = [episode(SEED, number)[0] for number in range(SCENES)]
    networks = {
        "Shipped network": shipped_network(),
        "Best rule": rule(constants),
        "That rule, made stiff": rule([STIFF, STIFF, *constants[2:]]),
    }
    totals = {name: total_effort(scenes, network) for name, network in networks.items()}
    print_table(
        ["", f"Rounds in {SCENES} random scenes", "For each solve", "Drift of 16 stacked cubes"],
        (
            [name, rounds, f"{rounds / solves:.2f}", f"{stack_drift(networks[name]):.2%}"]
            for name, (solves, rounds) in totals.items()
        ),
    )
