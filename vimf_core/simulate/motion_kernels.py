"""Moves bodies by leapfrog, each on its own clock. Gravity and rigidity are exact.

The body whose step ends first always goes next, so every other body's last step spans the present.
`place` shows such a body as it is now. If it then joins the group, the rest of its step is dropped.
"""

import warp as wp
from warp import float64, mat33d, spatial_vectord, vec3d

from .state_kernels import FAR, HALF, ONE, ZERO, G, Segment, World, angular, joined, linear

MAX_TURN = float64(0.1)
"""A surface may turn by at most this many radians in one step."""
MAX_WOBBLE = float64(0.01)
"""A body that has nothing in reach may turn further, while its axis wobbles by at most this."""
PACE_GROWTH = float64(2.0)
"""A pile's step is at most this many times as long as its last, which keeps its pairs few."""


@wp.func
def turned(rotation: mat33d, angles: vec3d) -> mat33d:
    """Returns a rotation after a further turn by a rotation vector in world axes."""
    angle = wp.length(angles)
    if angle == ZERO:
        return rotation
    return wp.quat_to_matrix(wp.quat_from_axis_angle(angles / angle, angle)) * rotation


@wp.func
def less_symmetry(world: World, index: int, spin: vec3d) -> vec3d:
    """Returns a spin, less its parts about the body's axes of symmetry."""
    if wp.min(world.colliders[index].asymmetric_axes) > ZERO:
        return spin
    rotation = world.bodies[index].rotation
    return rotation * wp.cw_mul(spin * rotation, world.colliders[index].asymmetric_axes)


@wp.func
def limit_turn_rate(world: World, rate: float64) -> None:
    """Shortens the step for something that turns at `rate` rad/s."""
    if rate * world.step[0].seconds > MAX_TURN:
        world.step[0].seconds = MAX_TURN / rate


@wp.func(inline=False)
def place(world: World, index: int) -> None:
    """Works out an awake body's present state from its last step, which stays as it is."""
    now = world.step[0].now
    body = world.bodies[index]
    if not body.awake or body.seen_at == now:
        return
    seconds = now - body.start
    twist = body.step_twist
    if now < body.end and not body.bounced:
        # A shorter step would have had the same acceleration, for less time.
        whole = body.start_lag + HALF * (body.end - body.start)
        twist = wp.lerp(body.start_twist, twist, (body.start_lag + HALF * seconds) / whole)
    velocity, spin = linear(twist), angular(twist)
    rotation = turned(body.start_rotation, spin * seconds)
    world.bodies[index].seen_at = now
    world.bodies[index].position = body.start_position + velocity * seconds
    world.bodies[index].rotation = rotation
    world.bodies[index].mean_spin = spin
    world.bodies[index].lag = HALF * wp.min(seconds, world.longest_step)

    # It keeps its angular momentum as it turns, unless that would add energy.
    momentum = body.start_rotation * (world.colliders[index].inertia * (spin * body.start_rotation))
    after = rotation * (world.colliders[index].inverse_inertia * (momentum * rotation))
    if wp.dot(after, momentum) > wp.dot(spin, momentum):
        after *= wp.sqrt(wp.dot(spin, momentum) / wp.dot(after, momentum))
    if body.driven:
        after = vec3d(spin)
    world.bodies[index].twist = joined(velocity, after)
    if body.falling:
        velocity -= vec3d(ZERO, G * HALF * seconds, ZERO)
    surface_spin = less_symmetry(world, index, after)
    rate = wp.length(surface_spin)
    world.bodies[index].velocity = velocity
    world.bodies[index].surface_spin = surface_spin
    world.bodies[index].rim_speed = rate * world.colliders[index].radius
    longest = wp.min(PACE_GROWTH * body.pace, world.longest_step)
    wobble = wp.length(wp.cross(after, momentum)) / (wp.length(momentum) + ONE / FAR)
    steps = wp.min(rate / MAX_TURN, wobble / MAX_WOBBLE) * longest
    world.bodies[index].horizon = longest / wp.max(steps, ONE)


@wp.func(inline=False)
def begin_step(world: World, index: int, twist: spatial_vectord, end: float64) -> None:
    """Records a placed body's motion up to now, and has it move by `twist` until `end`."""
    now = world.step[0].now
    body = world.bodies[index]
    if now > body.start:
        count = world.step[0].segments
        world.step[0].segments = count + 1
        world.segments[count] = Segment(
            index,
            body.falling,
            body.start,
            now,
            body.start_position,
            body.position,
            body.start_rotation,
            body.mean_spin,
        )
    world.bodies[index].start = now
    world.bodies[index].end = end
    world.bodies[index].start_position = body.position
    world.bodies[index].start_rotation = body.rotation
    world.bodies[index].start_twist = body.twist
    world.bodies[index].start_lag = body.lag
    world.bodies[index].step_twist = twist
    speed = wp.max(wp.length(linear(twist)), wp.length(linear(body.twist)))
    radius = world.colliders[index].radius + speed * (end - now + world.longest_step)
    world.bounds[index] = wp.vec4d(body.position[0], body.position[1], body.position[2], radius)
    world.bodies[index].seen_at = -ONE


@wp.func
def put_to_sleep(world: World, index: int) -> None:
    begin_step(world, index, spatial_vectord(), world.step[0].now)
    world.bodies[index].awake = False
    world.bodies[index].in_pile = False
    world.bodies[index].pace = FAR
    world.bodies[index].falling = False
    world.bodies[index].twist = spatial_vectord()
    world.bodies[index].velocity = vec3d()
    world.bodies[index].mean_spin = vec3d()
    world.bodies[index].surface_spin = vec3d()
    world.bodies[index].rim_speed = ZERO
    world.bodies[index].lag = ZERO
    world.bodies[index].horizon = world.longest_step


@wp.func
def wake(world: World, index: int, twist: spatial_vectord) -> None:
    """Has a body go on from now with this twist."""
    place(world, index)
    begin_step(world, index, twist, world.step[0].now)
    world.bodies[index].free = True
    world.bodies[index].awake = True
    world.bodies[index].stands_on = -1
    place(world, index)
