"""The records that the simulator's kernels share. `World` in world.py owns their memory.

A twist is a velocity (m/s) and a spin (rad/s), in world axes. A contact has six channels: along
the normal, along two tangents, and turning about all three. They fall into three groups: normal,
sliding and turning.

In a kernel, `a, b = x.a, x.b` binds references and not values, so each read has its own line.
"""

from typing import Any, dataclass_transform

import warp as wp
from warp import float64, mat33d, spatial_vectord, vec3d

from ..common import GRAVITY
from .network import MEMORY, TRENDS, WIDTHS

ZERO, HALF, ONE, TWO = float64(0.0), float64(0.5), float64(1.0), float64(2.0)
FAR = float64(1e30)
G = float64(GRAVITY)
SAME_TIME = float64(1e-12)
"""Seconds that are too few for a step."""

Memory: Any = wp.types.vector(3 + MEMORY, wp.float32)
Trends: Any = wp.types.vector(len(TRENDS), float64)
Hidden: Any = wp.types.vector(WIDTHS[1], wp.float32)
Outputs: Any = wp.types.vector(24, wp.float32)
"""The perceptron's outputs, padded to a width that the processor handles at once."""
Row: Any = wp.types.vector(8, float64)
Block: Any = wp.types.matrix((6, 8), float64)
"""A 6x6 block of the solver's matrix and one of its rows, padded in the same way."""


@dataclass_transform()
def record[T](fields: type[T]) -> type[T]:
    """Is `wp.struct`, for a type checker that must know that it takes its fields in order."""
    return wp.struct(fields)


@record
class Collider:
    """What never changes about a body, in its own axes. `System` explains the values."""

    kind: int
    hollow: bool
    mass: float64
    inertia: mat33d
    inverse_inertia: mat33d
    size: float64
    radius: float64
    asymmetric_axes: vec3d
    centre: vec3d
    half: vec3d
    """The middle and the half sizes of the box around it."""
    first_cluster: wp.vec3i
    last_cluster: wp.vec3i
    """The clusters with which it touches a primitive, a mesh, and the ground or a slab."""
    first_side: int
    last_side: int
    corners: wp.vec2i
    faces: wp.vec2i
    """A simple convex mesh has these runs of `hull_corners` and of `faces`."""
    mesh: wp.uint64
    """Warp's copy of a mesh, scaled to a radius of 1."""
    grid: wp.uint64
    """The address of the distances that are known around a mesh, with 0 for the others."""
    skin: float64
    """A particle is found inside a mesh down to this many metres."""
    breaking_speed: float64
    """A faster hit breaks it. This is `FAR` or more if none does."""


@record
class Joint:
    """A body's string or hinge. A string has only the first row of `points` and of `anchors`."""

    kind: int
    points: mat33d
    anchors: mat33d
    """Each row is a point in the body's axes, and the place in the world that it is tied to."""
    axes: mat33d
    """The last row runs along a hinge, and the others across it."""
    length: float64
    resistance: float64
    """Over its load: the torque against turning in body sizes, and a string's against swinging."""


@record
class Face:
    normal: vec3d
    corners: wp.vec2i


@record
class Particle:
    point: vec3d
    probe: vec3d
    radius: float64


@record
class Cluster:
    """A ball around a run of particles."""

    centre: vec3d
    radius: float64
    first: int
    last: int


@record
class Body:
    """A body's last step, from `start` to `end` on its own clock, and its state at `seen_at`."""

    free: bool
    """It is neither fixed nor still held."""
    driven: bool
    """It keeps its twist, whatever it touches."""
    awake: bool
    falling: bool
    """Nothing held it up in the step."""
    bounced: bool
    """The step's twist came at once, as in an impact."""
    in_pile: bool
    """Its group in the step was a pile."""
    slot: int
    """Its place among the members of the group that is taking a step, or -1."""
    start: float64
    end: float64
    start_position: vec3d
    stands_on: int
    """The body that the photo shows under it, until it first wakes, or -1."""
    warm_stamp: int
    """The stored forces with this stamp are those of its last lasting step."""
    start_rotation: mat33d
    start_twist: spatial_vectord
    start_lag: float64
    step_twist: spatial_vectord
    pace: float64
    """The seconds that the hits in its pile allowed the step, or `FAR`."""
    slow_time: float64
    """It has been slow enough to sleep for this many seconds."""
    still_time: float64
    """It has been slow enough to take strides for this many."""

    broken_at: float64
    breaking_point: vec3d
    breaking_hit: float64
    """The time of the first hit that would break it, or `FAR`; where in its axes, and how fast."""

    seen_at: float64
    position: vec3d
    rotation: mat33d
    mean_spin: vec3d
    """The spin that turns `start_rotation` into `rotation`."""
    twist: spatial_vectord
    lag: float64
    """The seconds by which `twist` is older than the pose, since the steps leapfrog."""
    velocity: vec3d
    """The velocity without that lag."""
    surface_spin: vec3d
    """The spin, less its part about axes of symmetry."""
    rim_speed: float64
    horizon: float64
    """The longest step that its wobble and its pile's pace allow."""


@record
class Member:
    """A body in the group that is taking a step, and its column of the solver's matrix."""

    body: int
    twist: spatial_vectord
    """Its twist over the step if it touched nothing."""
    change: spatial_vectord
    """What the contacts add to that."""
    mass: float64
    inverse_mass: float64
    inertia: mat33d
    inverse_inertia: mat33d
    """These are in world axes, and raised for what is light and squeezed."""
    turning: float64
    """The largest inverse inertia about its own axes."""
    held_up: bool
    stirred: int
    """The last sweep that changed its twist by more than the tolerance."""
    first_push: int
    first_row: int
    column: int
    """The block in row i is `matrix[column + i]`."""


@record
class Pair:
    """A member `a`, a body `b` that it is near, and their runs of near particles and contacts."""

    a: int
    b: int
    is_joint: bool
    slop: float64
    manifold: int
    """The manifold that its near points come from, or 0 if they are particles."""
    first_near: int
    last_near: int
    first: int
    last: int
    material: vec3d
    """Restitution, friction, and rolling resistance in metres."""
    hit_speed: float64
    """The closing speed at which it bounced in a pile, else 0."""
    error: vec3d
    energy: vec3d
    pressing: float64
    """These are sums over its contacts: the energy of the impulses' error and of the impulses
    themselves in each group, and the number that press."""


@record
class Near:
    """A point near the surface of another body, which may become a contact."""

    own: int
    other: int
    feature: int
    """This is the same in every step for one particle and one wall, or a place in a manifold."""
    impacting: bool
    chosen: bool
    gap: float64
    normal: vec3d
    """The way in which it would push its pair's body `a`."""
    lever_a: vec3d
    lever_b: vec3d
    """From each body's centre to the point of contact."""
    closing_speed: float64
    spin_acceleration: float64
    """The m/s² at which the bodies' spin alone widens the gap."""


@record
class Manifold:
    """The few points at which a body was near another, at this pose in the other's axes."""

    count: int
    rotation: mat33d
    shift: vec3d
    margin: float64
    """It has the points that were within this many metres."""
    reuse: float64
    """They hold until the bodies have moved against each other by this many."""


@record
class Anchor:
    """A point of a manifold in its body's axes, and the plane that it faces in the other's."""

    point: vec3d
    normal: vec3d
    height: float64
    force: spatial_vectord
    """The force and torque on its body in the last lasting step."""


@record
class Contact:
    """A constraint on a pair of bodies, and the solver's state for it."""

    near: int
    axes: mat33d
    """The rows are the normal and the two tangents."""
    arms_a: mat33d
    arms_b: mat33d
    """These take a body's spin to the point's velocity along `axes`."""
    target: float64
    """The separating speed that the contact law asks for."""
    friction: float64
    impulse: spatial_vectord
    mass: vec3d
    """The effective mass in each group."""
    coupling: vec3d
    """The motion along `axes` that a unit of normal impulse causes."""
    inverse_mass_a: vec3d
    inverse_mass_b: vec3d
    """Each body's inverse effective mass in each group."""
    free_motion: spatial_vectord
    """The relative motion if nothing were touched."""
    reference_energy: float64
    """The joules of the pair's mass at the speed of gravity or of the impact."""
    min_separating_speed: float64
    impact_speed: float64
    """The closing speed of an impact, else 0."""

    first_guess: spatial_vectord
    """The impulse from which the rounds started. Training reads it."""
    last_impulse: spatial_vectord
    """The impulse before the last round."""
    best_impulse: spatial_vectord
    motion: spatial_vectord
    """The relative motion beyond the target, under `impulse`."""
    trial: spatial_vectord
    """The impulse that it would take if it were alone."""
    size: vec3d
    allowed_share: vec3d
    """The length of `trial` in each group, and the share of it that contact and friction allow."""
    echo: spatial_vectord
    """The motion that it would gain if every contact's error were corrected at once."""
    stiffness: vec3d
    memory: Memory


@record
class Push:
    """All the contacts through which one body pushes another. Pair p has pushes 2p and 2p + 1."""

    direction: vec3d
    behind: float64
    """The largest mass that presses through it."""
    following: int
    """The next push on the same body, or -1."""


@record
class WarmForce:
    """A contact's force and torque on its particle's body, kept for the next step."""

    key: wp.vec3i
    holder: int
    stamp: int
    force: spatial_vectord


@record
class Segment:
    """A body's motion from one of its steps to the next."""

    body: int
    falling: bool
    start: float64
    end: float64
    position: vec3d
    end_position: vec3d
    rotation: mat33d
    spin: vec3d


@record
class Meeting:
    time: float64
    a: int
    b: int
    speed: float64


@record
class Step:
    """The step that is being taken, and how much of each array is in use."""

    now: float64
    seconds: float64
    until: float64
    """The step ends by this time at the latest."""
    tolerance: float64
    """The residual that the first round must reach."""
    impact: bool
    """The step is an instant in which things bounce."""
    hardest_hit: float64
    """The fastest closing speed among them."""
    pile: bool
    """The group is so large that its hits do not get steps of their own."""
    wide: bool
    """It is a pile whose matrix would take too long to factor."""
    finished: bool
    overflowed: bool
    members: int
    balls: int
    """This many of the members are spheres."""
    pairs: int
    near: int
    contacts: int
    segments: int
    meetings: int
    stamp: int
    solves: int
    rounds: int
    sweeps: int
    manifolds: int


@record
class Arrays:
    """Everything that the kernels read and write."""

    time_unit: float64
    longest_step: float64
    sleep: bool
    scales_masses: bool
    particles_only: bool
    """No pair has a manifold."""
    has_trends: bool
    trends: Trends
    """`ContactNetwork.trends`. If they are all 0, `has_trends` is false."""
    hidden_layers: wp.array[Hidden]
    last_layer: wp.array[Outputs]
    """Each layer has a row for each input, and then its bias."""
    colliders: wp.array[Collider]
    joints: wp.array[Joint]
    particles: wp.array[Particle]
    clusters: wp.array[Cluster]
    sides: wp.array[vec3d]
    hull_corners: wp.array[vec3d]
    faces: wp.array[Face]
    materials: wp.array2d[vec3d]
    last_pressed: wp.array2d[float64]
    bodies: wp.array[Body]
    bounds: wp.array[wp.vec4d]
    """The centre and radius of a ball that holds each body until a long step after its last."""
    step: wp.array[Step]
    members: wp.array[Member]
    pairs: wp.array[Pair]
    pushes: wp.array[Push]
    near: wp.array[Near]
    manifold_of: wp.array2d[int]
    """For two bodies, the index of their manifold, or 0."""
    manifolds: wp.array[Manifold]
    anchors: wp.array2d[Anchor]
    corners: wp.array2d[vec3d]
    """Room for the polygons that are being clipped."""
    contacts: wp.array[Contact]
    matrix: wp.array[Block]
    warm: wp.array[WarmForce]
    segments: wp.array[Segment]
    meetings: wp.array[Meeting]


World: Any = wp.ref[Arrays]


@wp.func
def linear(value: spatial_vectord) -> vec3d:
    return vec3d(value[0], value[1], value[2])


@wp.func
def angular(value: spatial_vectord) -> vec3d:
    return vec3d(value[3], value[4], value[5])


@wp.func
def joined(along: vec3d, about: vec3d) -> spatial_vectord:
    return spatial_vectord(along[0], along[1], along[2], about[0], about[1], about[2])


@wp.func
def by_group(factors: vec3d, value: spatial_vectord) -> spatial_vectord:
    """Multiplies six channels by the factors of their groups."""
    normal = factors[0]
    sliding = factors[1]
    turning = factors[2]
    return wp.cw_mul(spatial_vectord(normal, sliding, sliding, turning, turning, turning), value)


@wp.func
def squares(value: spatial_vectord) -> vec3d:
    """Returns the squared length of six channels in each group."""
    sliding = value[1] * value[1] + value[2] * value[2]
    return vec3d(value[0] * value[0], sliding, wp.length_sq(angular(value)))
