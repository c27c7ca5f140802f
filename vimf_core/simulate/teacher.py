"""Rapier, run with very short steps: the source of the contact network's training data.

It needs the `train` extra. A mesh collides as its convex hull here.
"""

from dataclasses import dataclass

import numpy as np
import rapier3d as rapier
from scipy.spatial.transform import Rotation

from ..common import GRAVITY, Array, length
from ..scene.scene import Body, Scene
from .system import System

STEP = 0.001
"""Seconds; the tolerances below suit bodies of about a metre."""


@dataclass(frozen=True, eq=False)
class Trajectory:
    """S states, `step` seconds apart: [S,K,3] m, [S,K,3,3], and [S,K,6] m/s and rad/s."""

    step: float
    position: Array
    rotation: Array
    twist: Array


def run_teacher(scene: Scene, seconds: float) -> Trajectory:
    """The scene's motion under the engine. The scene must set all three values of its ground."""
    system = System(scene)
    world = _empty_world()
    handles = [_add(world, body) for body in scene.bodies]
    bodies = [world.rigid_bodies[handle] for handle in handles]
    floor = rapier.Collider.cuboid(100, 1, 100).translation((0, -1, 0))
    floor = _surface(floor, scene.ground.friction, scene.ground.restitution)
    index = {body.colliders[0]: k for k, body in enumerate(bodies)}
    index[world.add_collider(floor.build())] = system.ground

    rows = []
    for _ in range(round(seconds / STEP) + 1):
        rows.append([_read(body) for body in bodies])
        world.step()
        if system.rolling.any():
            _resist_rolling(world, system, bodies, index)
    table = np.array(rows)
    rotation = Rotation.from_quat(table[..., 3:7].reshape(-1, 4)).as_matrix()
    return Trajectory(STEP, table[..., :3], rotation.reshape(len(rows), -1, 3, 3), table[..., 7:])


def _empty_world() -> rapier.PhysicsWorld:
    world = rapier.PhysicsWorld(gravity=(0, -GRAVITY, 0))
    world.set_num_threads(1)
    settings = world.integration_parameters
    settings.dt = STEP
    settings.num_solver_iterations = 2
    settings.num_internal_pgs_iterations = 12
    settings.num_internal_stabilization_iterations = 12
    # Of the two models, this one slides the closed-form distance in every direction.
    settings.friction_model = rapier.FrictionModel.SIMPLIFIED
    settings.normalized_prediction_distance = 2e-4
    settings.contact_recycling = False
    settings.normalized_allowed_linear_error = 5e-4
    settings.contact_softness = rapier.SpringCoefficients(200, 10)
    settings.static_contact_softness = rapier.SpringCoefficients(200, 10)
    return world


def _surface(
    collider: rapier.ColliderBuilder, friction: float | None, restitution: float | None
) -> rapier.ColliderBuilder:
    assert friction is not None and restitution is not None
    mean = rapier.CoefficientCombineRule.GEOMETRIC_MEAN
    collider = collider.friction(friction).friction_combine_rule(mean)
    return collider.restitution(restitution).restitution_combine_rule(mean)


def _add(world: rapier.PhysicsWorld, body: Body) -> rapier.RigidBodyHandle:
    x, y, z = body.shape.size / 2
    collider = {
        "box": lambda: rapier.Collider.cuboid(x, y, z),
        "sphere": lambda: rapier.Collider.ball(x),
        "cylinder": lambda: rapier.Collider.cylinder(y, x),
        "mesh": lambda: rapier.Collider.convex_hull(np.array(body.shape.mesh.vertices, np.float32)),
    }[body.shape.kind]()
    collider = _surface(collider, *map(body.material_value, ("friction", "restitution")))
    builder = (
        (rapier.RigidBody.fixed() if body.spec.fixed else rapier.RigidBody.dynamic())
        .translation(tuple(body.position))
        .rotation(tuple(Rotation.from_matrix(body.rotation).as_rotvec()))
        .linvel(tuple(body.velocity))
        .angvel(tuple(body.spin))
        .can_sleep(False)
        .gyroscopic_forces(True)
    )
    return world.add_body(builder, [collider.mass(body.mass)])


def _read(body: rapier.RigidBody) -> tuple[float, ...]:
    turn = body.rotation
    quaternion = (turn.i, turn.j, turn.k, turn.w)
    twist = body.linvel.to_tuple() + body.angvel.to_tuple()
    return body.translation.to_tuple() + quaternion + twist


def _resist_rolling(
    world: rapier.PhysicsWorld,
    system: System,
    bodies: list[rapier.RigidBody],
    index: dict[rapier.ColliderHandle, int],
) -> None:
    """Rapier has no rolling friction, so the shot format's torque is put on its contacts."""
    for pair in world.narrow_phase.contact_pairs():
        first, second = index[pair.collider1], index[pair.collider2]
        limit = system.rolling[first, second] * pair.total_impulse_magnitude()
        if not limit:
            continue
        sides = [(k, sign) for k, sign in ((first, 1), (second, -1)) if system.free[k]]
        spin = np.sum([sign * np.array(bodies[k].angvel.to_tuple()) for k, sign in sides], axis=0)
        to_stop = 1 / sum(system.inverse_inertia[k].max() for k, _ in sides)
        torque = -spin * min(to_stop, limit / max(float(length(spin)), 1e-12))
        for k, sign in sides:
            bodies[k].apply_torque_impulse(tuple(sign * torque))
