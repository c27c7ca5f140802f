"""How often aimed pushes do what is asked: python benchmarks/aiming.py [SCENES] [SEED] [quick]

The events are judged here, from poses and contacts alone, and not by the code that aims.
"""

import sys
import time
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from common import print_table
from numpy.random import Generator
from scipy.spatial.transform import Rotation
from still_lifes import thing

from vimf_core.common import GRAVITY, UP, Array, length
from vimf_core.direct.direct import direct
from vimf_core.direct.intent import LEVEL, Intent
from vimf_core.direct.moves import Aim, launch
from vimf_core.geometry.camera import Camera
from vimf_core.geometry.shapes import from_mesh, lathe, primitive
from vimf_core.scene.rollout import Rollout
from vimf_core.scene.scene import Body, Scene
from vimf_core.scene.spec import PhysicalSpec, Push, TakeSpec
from vimf_core.simulate import pgds, teacher
from vimf_core.simulate.launch import Launch

SECONDS = 5.0
FIXED_SPEEDS = (0.0, 0.15, 0.3, 0.5, 0.8, 1.2, 1.8, 2.7)
BLIND_TRIES = 96
MATERIALS = ("wood", "plastic", "metal", "glass", "ceramic", "rubber", "cardboard", "fruit")


class Case(NamedTuple):
    scene: Scene
    push: Push
    happens: Callable[[Rollout], bool]


class _Table:
    """Things along +X, which are then turned, scaled and photographed at random."""

    def __init__(self, random: Generator) -> None:
        self.random, self.bodies = random, list[Body]()

    def add(self, kinds: str, x: float, z: float = 0, above: float = 0, zoom: float = 1) -> None:
        shape, rotation = thing(self.random, self.random.choice(kinds.split(", ")))
        material = self.random.choice(MATERIALS) if self.random.random() < 0.6 else None
        self._put(Body(0, shape.scaled(zoom), np.array([x, 0, z]), rotation), material, above)

    def row(self, x: float) -> None:
        random = self.random
        size = np.array([random.uniform(0.012, 0.025), 0.11, random.uniform(0.045, 0.07)])
        material, bend = random.choice(["wood", "plastic", "ceramic"]), random.normal(0, 0.07)
        place, pitch = np.array([x, 0.0, 0.0]), size[0] + random.uniform(0.025, 0.065)
        for i in range(random.integers(3, 8)):
            turn = Rotation.from_euler("y", bend * i + random.normal(0, 0.05)).as_matrix()
            self._put(Body(0, primitive("box", size), place, turn), material, 0)
            place = place + turn[:, 0] * pitch

    def tower(self, x: float) -> None:
        """Three or six cups, upside down, across the way."""
        random = self.random
        radius, height, top = random.uniform((0.03, 0.07, 0.65), (0.045, 0.11, 0.85))
        profile = np.array([(0, 0), (radius, 0), (top * radius, height), (0, height)])
        cup, levels = from_mesh(lathe(profile, 32))[0], int(random.integers(2, 4))
        material = ("cardboard", "plastic", None)[random.integers(3)]
        for level in range(levels):
            for across in np.arange(levels - level) - (levels - level - 1) / 2:
                body = Body(0, cup, np.array([x, 0, 2.06 * radius * across]))
                self._put(body, material, level * height)
                self.bodies[-1] = replace(self.bodies[-1], resting=True)

    def bystander(self, x: float) -> None:
        """Beside the way, and now and then partly in it."""
        if self.random.random() < 0.5:
            side = self.random.choice([-1, 1]) * self.random.uniform(0.07, 0.16)
            self.add("box, can", x, side, zoom=0.6)

    def _put(self, body: Body, material: str | None, above: float) -> None:
        position = body.position + UP * (above - body.clearance)
        spec, number = PhysicalSpec(material=material), len(self.bodies) + 1
        self.bodies.append(
            replace(body, number=number, position=position, spec=spec, resting=not above)
        )

    def scene(self, also: float = 0) -> tuple[Scene, Array]:
        """And where [3] the point `also` metres along +X has gone."""
        random = self.random
        zoom = float(np.exp(random.uniform(np.log(0.3), np.log(5))))
        turn = Rotation.from_euler("y", random.uniform(-0.7, 0.7) + np.pi * random.integers(2))
        bodies = tuple(
            replace(
                b, position=turn.apply(b.position), rotation=turn.as_matrix() @ b.rotation
            ).scaled(zoom)
            for b in self.bodies
        )
        extra = turn.apply([also * zoom, 0, 0])
        points = np.vstack([extra, *(body.placed(body.shape.bounds) for body in bodies)])
        middle = (points.min(axis=0) + points.max(axis=0)) / 2
        camera = Camera.from_lens(1280, 704, random.uniform(30, 60)).pitched(random.uniform(10, 45))
        local = (points - middle) @ camera.rotation
        far = (np.abs(local[:, :2]) * camera.focal / camera.centre + local[:, 2:]).max()
        position = middle - camera.forward * far * random.uniform(1.15, 1.6)
        return Scene(replace(camera, position=position), bodies), extra


def _all_fall(first: int) -> Callable[[Rollout], bool]:
    return lambda rollout: bool((rollout.rotations[-1, first:, 1, 1] < np.cos(0.7)).all())


def _row_is_down(seconds: Array, rotations: Array) -> Array:
    return np.asarray((rotations[:, 1:, 1, 1] < np.cos(0.7)).all(axis=1))


def _hits(moved: float) -> Callable[[Rollout], bool]:
    def happens(rollout: Rollout) -> bool:
        way = length(rollout.positions[:, 1] - rollout.positions[0, 1]).max()
        touched = any((each.object, each.other) == (1, 2) for each in rollout.contacts)
        return touched and bool(way >= moved * rollout.scene.shapes[1].size.max())

    return happens


def _domino(table: _Table) -> Case:
    table.row(0)
    return Case(table.scene()[0], Push(object=1, action="topple", toward=2), _all_fall(0))


def _collision(table: _Table) -> Case:
    far = table.random.uniform(0.25, 0.55)
    table.add("ball, ball, box, can", 0)
    table.add("ball, ball, box, can, bottle, cup", far)
    table.bystander(far / 2)
    return Case(table.scene()[0], Push(object=1, toward=2), _hits(0.5))


def _collision_domino(table: _Table) -> Case:
    table.add("ball", 0)
    table.row(table.random.uniform(0.15, 0.45))
    return Case(table.scene()[0], Push(object=1, toward=2), _all_fall(1))


def _to_spot(table: _Table, action: str, far: float) -> Case:
    scene, spot = table.scene(far)
    body, camera = scene.bodies[0], scene.camera
    spot = spot + UP * body.extent_along(-UP)
    shares = camera.project(spot)[0] / (camera.width, camera.height)

    def happens(rollout: Rollout) -> bool:
        landing = [each.time for each in rollout.contacts if each.object == 1]
        when = SECONDS if action == "push" or not landing else landing[0]
        off = length((rollout.sample(np.array([when]))[0][0, 0] - spot) * LEVEL)
        return bool(off < 0.1 * length(spot * LEVEL))

    return Case(
        scene, Push.model_validate({"object": 1, "action": action, "to": tuple(shares)}), happens
    )


def _translation(table: _Table) -> Case:
    table.add("box, soft box, can, ball, bowl", 0)
    return _to_spot(table, "push", table.random.uniform(0.15, 0.5))


def _free_fall(table: _Table) -> Case:
    """Dropped or thrown onto a spot."""
    thrown = table.random.random() < 0.5
    height = 0 if thrown else table.random.uniform(0.1, 0.35)
    table.add("ball, box, can, bottle, egg", 0, above=height)
    return _to_spot(table, "throw" if thrown else "drop", table.random.uniform(0.12, 0.45))


def _free_fall_collision(table: _Table) -> Case:
    table.add("ball, ball, box, egg", 0, above=table.random.uniform(0.2, 0.4), zoom=0.7)
    table.add("ball, box, can, bowl", table.random.uniform(0, 0.25))
    action = "drop" if table.random.random() < 0.6 else "throw"
    return Case(
        table.scene()[0],
        Push.model_validate({"object": 1, "action": action, "toward": 2}),
        _hits(0),
    )


def _free_fall_domino(table: _Table) -> Case:
    table.add("ball", 0, above=table.random.uniform(0.16, 0.35), zoom=0.7)
    table.row(table.random.uniform(0, 0.12))
    return Case(table.scene()[0], Push(object=1, action="drop", toward=2), _all_fall(1))


def _tower(table: _Table) -> Case:
    def top_comes_down(rollout: Rollout) -> bool:
        first, last = rollout.positions[[0, -1], -1, 1]
        return bool(first - last > 0.5 * rollout.scene.shapes[-1].size[1])

    table.add("ball", 0)
    table.tower(table.random.uniform(0.25, 0.45))
    return Case(table.scene()[0], Push(object=1, toward=3), top_comes_down)


TOWER, TOWERS = "tower of cups", 20
"""None of the paper's scenarios, and so counted apart."""
SCENARIOS = {
    "domino": _domino,
    "collision": _collision,
    "free fall": _free_fall,
    "translation": _translation,
    "collision + domino": _collision_domino,
    "free fall + collision": _free_fall_collision,
    "free fall + domino": _free_fall_domino,
}


def _in_turn(number: int) -> str:
    return list(SCENARIOS)[number % len(SCENARIOS)]


def case(seed: int, number: int, name: str = "") -> Case:
    """Without a name, the scenarios take turns."""
    make = (SCENARIOS | {TOWER: _tower})[name or _in_turn(number)]
    return make(_Table(np.random.default_rng([seed, number])))


def feasible(each: Case) -> bool:
    """Whether any of many blind pushes does it, over all speeds and around the heading."""
    intent, random = Intent.of(each.push, each.scene), np.random.default_rng(0)
    natural, launches = GRAVITY * intent.time_unit, []
    for _ in range(BLIND_TRIES):
        speed = natural * np.exp(random.uniform(np.log(0.1), np.log(12)))
        drift = random.normal(0, 0.15 * natural, 2)
        aim = Aim(speed, random.normal(0, 0.15), drift=(drift[0], drift[1]))
        launches.append([launch(intent, aim)])
    return any(map(each.happens, pgds.roll_out(each.scene, launches, 40 * intent.time_unit)))


class Result(NamedTuple):
    """`fixed` [V] is for each of `FIXED_SPEEDS`, and the times are CPU seconds."""

    scenario: str
    happens: bool
    replayed: bool
    fixed: Array
    aiming_seconds: float
    too_heavy: bool


def measure(seed: int, number: int, quick: bool = False, name: str = "") -> Result | None:
    """None if nothing was found that makes the event happen."""
    name = name or _in_turn(number)
    each, clock = case(seed, number, name), time.process_time
    pgds.roll_out(each.scene, [[]], 1e-3)
    start = clock()
    take = direct(each.scene, TakeSpec(pushes=(each.push,)), SECONDS)
    aimed, (push,), scene = clock(), take.pushes, take.rollout.scene
    found = [Launch(0, 0, np.array(push["velocity"]), np.array(push["spin"]))]
    pgds.roll_out(scene, [found], SECONDS)
    seconds, happens = 2 * aimed - start - clock(), each.happens(take.rollout)
    fixed, replayed = np.zeros(len(FIXED_SPEEDS), bool), False
    if not quick:
        intent = Intent.of(each.push, scene)
        variants = [[launch(intent, Aim(speed))] for speed in FIXED_SPEEDS]
        decided = _row_is_down if "domino" in name else None
        fixed[:] = list(map(each.happens, pgds.roll_out(scene, variants, SECONDS, decided=decided)))
        until = min(take.rollout.duration * 1.2, SECONDS)
        replayed = each.happens(teacher.roll_out(scene, [found], until)[0])
    if not (happens or fixed.any() or feasible(each)):
        return None
    return Result(name, happens, replayed, fixed, seconds, not happens and "notes" in push)


def _row(name: str, results: list[Result]) -> list[object]:
    fixed, seconds = (
        np.mean([r.fixed for r in results], axis=0),
        [r.aiming_seconds for r in results],
    )
    return [
        name,
        len(results),
        f"{np.mean([r.happens for r in results]):.1%}",
        sum(r.too_heavy for r in results),
        f"{fixed.max():.1%} at {FIXED_SPEEDS[fixed.argmax()]} m/s",
        f"{np.mean([r.replayed for r in results]):.1%}",
        " / ".join(f"{value:.2f}" for value in np.percentile(seconds, [50, 95, 100])),
    ]


def main(count: str = "200", seed: str = "1", quick: str = "") -> None:
    results, number = list[Result](), 0
    while len(results) < int(count):
        result = measure(int(seed), number, bool(quick))
        results += [result] if result else []
        print(number, result and (*result[:3], f"{result.aiming_seconds:.2f}"), file=sys.stderr)
        number += 1
    print(f"{number - len(results)} more scenes were left out as infeasible.")
    groups = {name: [r for r in results if r.scenario == name] for name in SCENARIOS}
    towers = (measure(int(seed), n, bool(quick), TOWER) for n in range(TOWERS))
    groups |= {"all": results, TOWER: list(filter(None, towers))}
    print_table(
        [
            "Scenario",
            "Scenes",
            "Aimed",
            "Too heavy",
            "Best fixed speed",
            "Teacher's replay",
            "Seconds",
        ],
        (_row(name, group) for name, group in groups.items() if group),
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
