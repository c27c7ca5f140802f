"""Runs Rapier with very short steps, as the networks' teacher. It needs the `teacher` extra."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import rapier3d as rapier
from scipy.spatial.transform import Rotation

from ..common import GRAVITY, Array, Progress, length, no_progress, unit
from ..geometry.connectivity import reachable
from ..scene.rollout import Contact, Rollout
from ..scene.scene import Body, Scene
from .colliders import CORNER_ROUNDING
from .contact_events import SEPARATION_STEPS, ContactEvents
from .launch import Launch, due_twists
from .system import System

STEP = 0.004
"""A step lasts this many sqrt(size / g) of the smallest free body: 1 ms for one of 0.6 m."""
ENGINE_SIZE = 0.6
"""Rapier works in float32 with fixed tolerances, so every scene is scaled to this size."""

MIN_EVENT_SPEED = 0.05
"""A contact makes an event above this share of what gravity adds in the network's longest step."""
WAKE_DISTANCE = 1.01
"""A resting body wakes with another that is within this many times the sum of their radii."""
_AMONG_BODIES, _WITH_GROUND, _GROUND = 1, 2, 4
PROGRESS_STEPS = 64
"""Progress is reported once in this many steps."""
SOLVER_ITERATIONS = 12
"""Rapier's solver, and its stabilisation, take this many iterations."""
PREDICTION_DISTANCE, ALLOWED_PENETRATION = 2e-4, 5e-4
"""Rapier finds contacts within the first length and leaves the second, at the engine's scale."""
CONTACT_HERTZ, CONTACT_DAMPING = 200, 10
"""Rapier's contacts are springs of this natural frequency and this damping ratio."""
_FOOT_RADIUS = 1e-3


@dataclass(frozen=True, eq=False)
class Trajectory:
    """Holds S states, `step` seconds apart: [S,K,3] m, [S,K,3,3], and [S,K,6] m/s and rad/s."""

    step: float
    position: Array
    rotation: Array
    twist: Array
    contacts: tuple[Contact, ...]

    def rollout(self, scene: Scene) -> Rollout:
        times = np.arange(len(self.position)) * self.step
        return Rollout.from_poses(scene, times, self.position, self.rotation, self.contacts)


def roll_out(
    scene: Scene,
    variants: Sequence[Sequence[Launch]],
    seconds: float,
    progress: Progress = no_progress,
) -> list[Rollout]:
    """Returns one rollout for each list of launches, with Rapier in the networks' place."""
    runs = (run_teacher(scene, seconds, each, progress, keep_every=8) for each in variants)
    return [run.rollout(scene) for run in runs]


def run_teacher(
    scene: Scene,
    seconds: float,
    launches: Sequence[Launch] = (),
    progress: Progress = no_progress,
    step: float = STEP,
    keep_every: int = 1,
    point_friction: bool = False,
) -> Trajectory:
    """Simulates a scene for at least `seconds`.

    `point_friction` chooses Rapier's other friction model.
    """
    engine = _Engine(System(scene), step)
    if point_friction:
        engine.world.integration_parameters.friction_model = rapier.FrictionModel.COULOMB
    waiting = sorted(launches, key=lambda launch: launch.time)
    steps = keep_every * max(int(np.ceil(seconds / engine.seconds / keep_every)), 1)
    rows = []
    for number in range(steps + 1):
        for body, twist in due_twists(waiting, number * engine.seconds).items():
            engine.launch(body, twist)
        if number % keep_every == 0:
            rows.append(np.array([_read(body) for body in engine.bodies], np.float32))
        if number % PROGRESS_STEPS == 0:
            progress(number / steps)
        engine.advance(number * engine.seconds)
    table = np.array(rows, float)
    rotation = Rotation.from_quat(table[..., 3:7].reshape(-1, 4)).as_matrix()
    return Trajectory(
        engine.seconds * keep_every,
        table[..., :3] / engine.scale + engine.origin,
        rotation.reshape(len(rows), -1, 3, 3),
        table[..., 7:] / engine.twist_scale,
        tuple(engine.events.by_world[0]),
    )


class _Engine:
    def __init__(self, system: System, step: float) -> None:
        self.system = system
        self.seconds = step * system.time_unit
        self.scale = ENGINE_SIZE / (GRAVITY * system.time_unit**2)
        self.twist_scale = np.repeat([self.scale**0.5, self.scale**-0.5], 3)
        self.origin = system.scene.positions.mean(axis=0) * (1, 0, 1)
        self.mass_unit = system.mass.max() or 1.0
        self.world = _empty_world(self.seconds * self.scale**0.5)
        separation_s = SEPARATION_STEPS * system.longest_step
        min_speed = MIN_EVENT_SPEED * GRAVITY * system.longest_step
        self.events = ContactEvents(system.numbers, separation_s, min_speed)
        self._max_inverse_inertia = np.linalg.eigvalsh(system.inverse_inertia)[:, -1]

        self._index = {
            self.world.add_collider(
                _surface(part, 1, 1, _GROUND, _WITH_GROUND).build()
            ): system.ground
            for part in self._surroundings()
        }
        handles = [self._add(k, body) for k, body in enumerate(system.scene.bodies)]
        self.bodies = [self.world.rigid_bodies[handle] for handle in handles]
        self._weightless = {k for k, body in enumerate(system.scene.bodies) if body.resting}
        for k, body in enumerate(self.bodies):
            self._index.update(dict.fromkeys(body.colliders, k))
            body.gravity_scale = float(k not in self._weightless)
        for k, given in enumerate(system.scene.bodies):
            if system.free[k] and not (given.resting or given.spec.held):
                self.launch(k, np.concatenate([given.velocity, given.spin]))

    def _surroundings(self) -> list[rapier.ColliderBuilder]:
        around = self.system.scene.surroundings
        parts = [
            rapier.Collider.halfspace((0, 1, 0)).translation((0, around.floor * self.scale, 0))
        ]
        for slab in around.slabs:
            corners = (slab.placed(slab.shape.mesh.vertices) - self.origin) * self.scale
            parts.append(rapier.Collider.convex_hull(np.array(corners, np.float32)))
        return parts

    def launch(self, k: int, twist: Array) -> None:
        body, twist = self.bodies[k], twist * self.twist_scale
        body.body_type = rapier.RigidBodyType.DYNAMIC
        body.linvel, body.angvel = tuple(twist[:3]), tuple(twist[3:])
        self._wake(k)

    def _wake(self, k: int) -> None:
        """Turns gravity on for a resting body, and for all resting ones that may lean on it."""
        positions, radius = self.system.scene.positions, self.system.radius

        def weightless_near(body: int) -> list[int]:
            touching = radius[: len(positions)] + radius[body]
            near = length(positions - positions[body]) < WAKE_DISTANCE * touching
            return [other for other in self._weightless if near[other]]

        for body in reachable(k, weightless_near):
            self._weightless.discard(body)
            self.bodies[body].gravity_scale = 1

    def advance(self, now: float) -> None:
        self.world.step()
        for pair in self.world.narrow_phase.contact_pairs():
            if impulse := pair.total_impulse_magnitude():
                first, second = sorted((self._index[pair.collider1], self._index[pair.collider2]))
                impulse *= self.mass_unit / self.scale**0.5
                self._record_contact(first, second, impulse, now)
                if limit := self.system.rolling[first, second] * impulse:
                    self._resist_rolling(first, second, limit)

    def _record_contact(self, first: int, second: int, impulse: float, now: float) -> None:
        """Records a new contact, and gives weight to resting bodies that it touches."""
        system = self.system
        if not self.events.press(now, first, second):
            return
        inverse_mass = system.inverse_mass[first] + system.inverse_mass[second]
        speed = impulse * inverse_mass / (1 + system.restitution[first, second])
        self.events.record(now, first, second, speed)
        if second != system.ground:
            for k in self._weightless & {first, second}:
                self._wake(k)

    def _resist_rolling(self, first: int, second: int, limit: float) -> None:
        """Applies the torque of rolling friction to a pair, since Rapier has none."""
        sides = [(k, sign) for k, sign in ((first, 1), (second, -1)) if self.system.free[k]]
        spin = sum(np.multiply(self.bodies[k].angvel.to_tuple(), sign) for k, sign in sides)
        spin = np.asarray(spin) * self.scale**0.5
        to_stop = 1 / sum(self._max_inverse_inertia[k] for k, _ in sides)
        torque = -spin * min(to_stop, limit / max(float(length(spin)), 1e-12))
        for k, sign in sides:
            self.bodies[k].apply_torque_impulse(
                tuple(torque * (sign * self.scale**1.5 / self.mass_unit))
            )

    def _add(self, k: int, body: Body) -> rapier.RigidBodyHandle:
        """Adds a body with two colliders, so that its surface can differ against the ground."""
        own = (body.material_value(key) for key in ("friction", "restitution"))
        solid = _surface(self._collider(body, hull=False), *own, _AMONG_BODIES, _AMONG_BODIES)
        mixed = (table[k, -1] ** 2 for table in (self.system.friction, self.system.restitution))
        ground_collider = _surface(self._collider(body, hull=True), *mixed, _WITH_GROUND, _GROUND)
        moments, axes = np.linalg.eigh(body.inertia * self.scale**2 / self.mass_unit)
        frame = Rotation.from_matrix(axes * np.linalg.det(axes)).as_rotvec()
        mass = rapier.MassProperties(
            (0, 0, 0),
            body.mass / self.mass_unit,
            tuple(moments),
            rapier.Rotation3.from_scaled_axis(tuple(frame)),
        )
        pinned = body.spec.fixed or body.spec.held
        builder = (
            (rapier.RigidBody.fixed() if pinned else rapier.RigidBody.dynamic())
            .translation(tuple((body.position - self.origin) * self.scale))
            .rotation(tuple(Rotation.from_matrix(body.rotation).as_rotvec()))
            .can_sleep(False)
            .gyroscopic_forces(True)
        )
        return self.world.add_body(
            builder, [solid.mass_properties(mass), ground_collider.density(0)]
        )

    def _collider(self, body: Body, hull: bool) -> rapier.ColliderBuilder:
        shape = body.shape
        x, y, z = shape.size / 2 * self.scale
        if shape.kind == "box":
            round_ = 2 * CORNER_ROUNDING * min(x, y, z)
            ground_collider = rapier.Collider.round_cuboid(
                x - round_, y - round_, z - round_, round_
            )
            return ground_collider if hull else rapier.Collider.cuboid(x, y, z)
        if shape.kind == "sphere":
            return rapier.Collider.ball(x)
        if shape.kind == "cylinder":
            return rapier.Collider.cylinder(y, x)
        if hull:
            # Rapier reads only four corners of a hull's face, so a wide base would rock.
            ball = rapier.SharedShape.ball(_FOOT_RADIUS)
            feet = shape.outer_particles.points * self.scale
            feet = feet - _FOOT_RADIUS * unit(feet)
            return rapier.Collider.compound(
                [(rapier.Isometry3(tuple(foot)), ball) for foot in feet]
            )
        vertices = np.array(shape.mesh.vertices * self.scale, np.float32)
        if not shape.hollow:
            return rapier.Collider.convex_hull(vertices)
        faces = np.array(shape.mesh.faces, np.uint32)
        return rapier.Collider.trimesh(vertices, faces, rapier.TriMeshFlags.FIX_INTERNAL_EDGES)


def _empty_world(step: float) -> rapier.PhysicsWorld:
    world = rapier.PhysicsWorld(gravity=(0, -GRAVITY, 0))
    world.set_num_threads(1)
    settings = world.integration_parameters
    settings.dt = step
    settings.num_solver_iterations = 2
    settings.num_internal_pgs_iterations = SOLVER_ITERATIONS
    settings.num_internal_stabilization_iterations = SOLVER_ITERATIONS
    # Of the two models, this one slides the closed-form distance in every direction.
    settings.friction_model = rapier.FrictionModel.SIMPLIFIED
    settings.normalized_prediction_distance = PREDICTION_DISTANCE
    settings.contact_recycling = False
    settings.normalized_allowed_linear_error = ALLOWED_PENETRATION
    settings.contact_softness = rapier.SpringCoefficients(CONTACT_HERTZ, CONTACT_DAMPING)
    settings.static_contact_softness = rapier.SpringCoefficients(CONTACT_HERTZ, CONTACT_DAMPING)
    return world


def _surface(collider: rapier.ColliderBuilder, *values: float) -> rapier.ColliderBuilder:
    """Sets a collider's friction, restitution, group, and the group that it collides with."""
    friction, restitution, *groups = values
    mean = rapier.CoefficientCombineRule.GEOMETRIC_MEAN
    collider = collider.friction(friction).friction_combine_rule(mean)
    collider = collider.restitution(restitution).restitution_combine_rule(mean)
    return collider.collision_groups(rapier.InteractionGroups(*map(rapier.Group, groups)))


def _read(body: rapier.RigidBody) -> tuple[float, ...]:
    turn = body.rotation
    quaternion = (turn.i, turn.j, turn.k, turn.w)
    twist = body.linvel.to_tuple() + body.angvel.to_tuple()
    return body.translation.to_tuple() + quaternion + twist
