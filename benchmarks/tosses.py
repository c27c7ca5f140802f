"""Real tosses of a cube, against MuJoCo: python benchmarks/tosses.py TOSSES.npz

toss_data.py describes the file. Everything is tuned on the first 300 tosses and reported on the
last 100, and both simulators get the same rows and the same cube. It needs the `benchmark` extra.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import toss_data as data
from common import print_table
from scipy.spatial.transform import Rotation
from toss_data import MASS, SIDE, Toss, followed_at, turns_of

from vimf_core.common import UP, Array, length
from vimf_core.geometry.camera import Camera
from vimf_core.geometry.particles import Particles
from vimf_core.geometry.shapes import Shape, primitive
from vimf_core.scene.scene import Body, Scene
from vimf_core.scene.spec import PhysicalSpec
from vimf_core.simulate import teacher
from vimf_core.simulate.colliders import CORNER_ROUNDING
from vimf_core.simulate.launch import RollOut
from vimf_core.simulate.network import ContactNetwork
from vimf_core.simulate.pgds import roll_out
from vimf_core.simulate.weights_file import shipped_network
from vimf_core.training.measured import Measurement, fitted_law
from vimf_core.training.settings import MEASURED_STEPS

FRICTION, RESTITUTION = 0.18, 0.125
"""These are published with the tosses."""
MUJOCO_CHOICES = (
    (0.002, 0.005, 0.01, 0.02, 0.03),
    (0.25, 0.4, 0.7, 0.55, 1.0, 1.3),
    (0.3, 0.8, 0.5, 0.95),
    (0.17, 0.19, 0.18, 0.2, 0.21),
    (0.0001, 0.002, CORNER_ROUNDING * SIDE),
)
"""These are for its time constant, damping ratio, impedance and friction, and for the radius of the
cube's corners. The third comes first."""

type Predict = Callable[[Toss], Toss]


class Cube(NamedTuple):
    """Holds an inertia in kg m², and the metres from the middle to the centre of mass along Y."""

    inertia: float = data.INERTIA
    off_centre: float = 0


PUBLISHED, MEASURED = Cube(), Cube(data.TRUE_INERTIA)
LOPSIDED = Cube(data.TRUE_INERTIA, data.OFF_CENTRE)


@dataclass(frozen=True, eq=False)
class LopsidedBox(Shape):
    """A box whose mesh is not centred on its centre of mass. It can only meet the ground."""

    @cached_property
    def outer_particles(self) -> Particles:
        corners = np.asarray(self.mesh.vertices)
        return Particles.bare(corners, corners)


def scene_of(cube: Cube) -> Scene:
    box = primitive("box", np.full(3, SIDE))
    mesh = box.mesh.apply_translation(-UP * cube.off_centre)
    shape = LopsidedBox("box", box.size, mesh, box.volume, box.inertia)
    inertia = (cube.inertia, cube.inertia, cube.inertia)
    spec = PhysicalSpec(mass=MASS, inertia=inertia, friction=FRICTION, restitution=RESTITUTION)
    return Scene(Camera.from_lens(64, 64), (Body(1, shape, UP * SIDE, spec=spec),))


def measurement_of(toss: Toss, cube: Cube) -> Measurement:
    toss = followed_at(toss, cube.off_centre)
    twist = np.hstack([toss["velocities"][0], toss["spins"][0]])
    return Measurement(toss["times"], toss["positions"], turns_of(toss).as_matrix()[:, None], twist)


def score(tosses: list[Toss], predict: Predict) -> Array:
    """[2]: mean position error in percent of the side, and mean rotation error in degrees."""
    errors = []
    for toss in tosses:
        found = predict(toss)
        alike = np.abs(np.sum(found["quaternions"] * toss["quaternions"], axis=2))
        distance = length(found["positions"] - toss["positions"]).mean()
        errors.append((100 * distance / SIDE, np.degrees(2 * np.arccos(alike.clip(0, 1))).mean()))
    return np.mean(errors, axis=0)


def with_vimf(cube: Cube, simulate: RollOut = roll_out) -> Predict:
    scene = scene_of(cube)

    def predict(toss: Toss) -> Toss:
        first = measurement_of(toss, cube)
        pose = {"position": first.positions[0, 0], "rotation": first.rotations[0, 0]}
        body = replace(
            scene.bodies[0], velocity=first.twist[0, :3], spin=first.twist[0, 3:], **pose
        )
        (rollout,) = simulate(replace(scene, bodies=(body,)), [[]], first.times[-1], lambda _: None)
        positions, rotations = rollout.sample(first.times)
        quaternions = Rotation.from_matrix(rotations).as_quat()
        return followed_at({"positions": positions, "quaternions": quaternions}, -cube.off_centre)

    return predict


def fitted_on(tosses: list[Toss], cube: Cube) -> RollOut:
    """Returns the simulator with the law that `vimf train-pgds --data` fits."""
    measurements = [measurement_of(toss, cube) for toss in tosses]
    tuned = fitted_law(scene_of(cube), measurements, shipped_network().weights, MEASURED_STEPS)
    network = ContactNetwork(tuned)
    print("Our factors and trends:", network.factors.round(2), network.trends.round(2))
    return partial(roll_out, network=network)


def with_mujoco(cube: Cube, setting: tuple[float, ...]) -> Predict:
    """Runs elliptic cones at ten steps for each row. `setting` is as in `MUJOCO_CHOICES`."""
    import mujoco

    time, damping, impedance, friction, radius = setting
    corners = data.CORNERS * (SIDE / 2 - radius) - UP * cube.off_centre
    balls = "".join(f'<geom size="{radius}" pos="{x} {y} {z}"/>' for x, y, z in corners)
    model: Any = mujoco.MjModel.from_xml_string(f"""
        <mujoco>
          <option cone="elliptic" gravity="0 -9.81 0"/>
          <default>
            <geom friction="{friction}" solref="{time} {damping}" solimp="{impedance} 0.99 0.001"/>
          </default>
          <worldbody>
            <geom type="plane" size="9 9 1" zaxis="0 1 0"/>
            <body>
              <freejoint/>
              <inertial pos="0 0 0" mass="{MASS}" diaginertia="{f"{cube.inertia} " * 3}"/>
              {balls}
            </body>
          </worldbody>
        </mujoco>""")

    def predict(toss: Toss) -> Toss:
        first, state = measurement_of(toss, cube), mujoco.MjData(model)
        model.opt.timestep = first.times[1] / 10
        state.qpos[:] = [*first.positions[0, 0], *np.roll(toss["quaternions"][0, 0], 1)]
        state.qvel[:] = [*first.twist[0, :3], *first.twist[0, 3:] @ first.rotations[0, 0]]
        rows = np.empty((len(first.times), 1, 7))
        for row in rows:
            row[:] = state.qpos
            mujoco.mj_step(model, state, 10)
        found = {"positions": rows[..., :3], "quaternions": rows[..., [4, 5, 6, 3]]}
        return followed_at(found, -cube.off_centre)

    return predict


def best_mujoco(tosses: list[Toss], cube: Cube) -> Predict:
    """Goes through `MUJOCO_CHOICES` twice, and keeps the best of each."""
    loss = cache(lambda setting: score(tosses, with_mujoco(cube, setting)).sum())
    best = tuple(choices[2] for choices in MUJOCO_CHOICES)
    for place, choices in [*enumerate(MUJOCO_CHOICES)] * 2:
        best = min(((*best[:place], value, *best[place + 1 :]) for value in choices), key=loss)
    print("MuJoCo's setting:", best)
    return with_mujoco(cube, best)


def report(published: list[Toss]) -> None:
    retimed = list(map(data.retimed, published))
    aligned = data.heavy_side_up(retimed)
    columns = {
        "As published": (published, PUBLISHED),
        "With the true rate and inertia": (retimed, MEASURED),
        "And the centre of mass": (aligned, LOPSIDED),
    }
    scores, laws = [], {}
    for tosses, cube in columns.values():
        laws[cube] = fitted_on(tosses[:300], cube)
        methods = [with_vimf(cube), with_vimf(cube, laws[cube]), best_mujoco(tosses[:300], cube)]
        scores.append([_cell(score(tosses[300:], method)) for method in methods])
    names = ["Shipped law", "Law fitted on the other 300", "MuJoCo, tuned on the other 300"]
    print_table(["Last 100 tosses", *columns], zip(names, *scores, strict=True))
    taught = score(published[300:], with_vimf(PUBLISHED, teacher.roll_out))
    print("\nThe teacher engine, as published:", _cell(taught))
    simulated = [toss | with_vimf(LOPSIDED, laws[LOPSIDED])(toss) for toss in aligned[300:]]
    floor = score(simulated, with_vimf(MEASURED, laws[LOPSIDED]))
    print("A centred cube against a lopsided one, both simulated:", _cell(floor))


def _cell(errors: Array) -> str:
    return "{:.1f}%, {:.1f}°".format(*errors)


if __name__ == "__main__":
    report(data.read_tosses(Path(sys.argv[1])))
