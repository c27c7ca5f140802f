"""The simulator's loop, and the kernels through which `World` runs it."""

import warp as wp
from warp import float64, mat33d, spatial_vectord, vec3d

from .breaking_kernels import note_hard_hits
from .contact_events import SEPARATION_STEPS
from .contact_kernels import apply_gravity, build_contacts, choose_contacts
from .group_kernels import disband, gather, join
from .motion_kernels import begin_step, place, put_to_sleep, turned, wake
from .network import TOLERANCE
from .network_kernels import begin_pass, run_round, solve_impulses
from .sleep_kernels import count_calm_time, is_held_still
from .solver_kernels import lay_out_matrix
from .state_kernels import (
    FAR,
    HALF,
    ONE,
    SAME_TIME,
    TWO,
    ZERO,
    Arrays,
    G,
    Meeting,
    Segment,
    World,
    angular,
    joined,
    linear,
)
from .sweep_kernels import bounce_pile, liveliness, sweep_pile
from .time_step_kernels import plan_step
from .warm_start_kernels import recall_impulses, store_forces

kernel = wp.kernel(module="vimf_simulate", enable_backward=False)
# Warp's own unrolling and its eager inlining make the first compile several times as long.
MODULE_OPTIONS = {"max_unroll": 6, "cpu_compiler_flags": "-march=native -ffp-contract=fast"}
wp.set_module_options(MODULE_OPTIONS, wp.get_module("vimf_simulate"))

MAX_SOLVES = 2
"""A step is solved again, up to this many times in all, if its impulses close further gaps."""
FINE_TOLERANCE, COARSE_TOLERANCE = float64(TOLERANCE / 100), float64(TOLERANCE * 100)
"""A pile's rounds start from the first tolerance at rest, or it would sway. They add up to the
second as its bodies move faster."""
LIVELY = float64(0.15)
"""A pile is lively if a contact closes faster than this share of what gravity adds in a step."""
MIN_PRESSING_ENERGY = float64(1e-8)
"""A contact presses if its impulse has more than this share of its reference energy."""
MIN_EVENT_SPEED = float64(0.02)
"""A contact makes an event if it closes faster than this share of what gravity adds in a step."""


@wp.func
def limit_energy(world: World) -> None:
    """Scales the members' `change` back if it would add kinetic energy."""
    mixed, square = float64(ZERO), float64(ZERO)
    for slot in range(world.step[0].members):
        member = world.members[slot]
        momentum = joined(
            linear(member.change) * member.mass, member.inertia * angular(member.change)
        )
        mixed += wp.dot(member.twist, momentum)
        square += wp.dot(member.change, momentum)
    if square > wp.max(-TWO * mixed, ZERO):
        share = wp.max(-TWO * mixed / square, ZERO)
        for slot in range(world.step[0].members):
            world.members[slot].change = world.members[slot].change * share


@wp.func
def hold_up(world: World, body: int) -> None:
    if world.bodies[body].slot >= 0:
        world.members[world.bodies[body].slot].held_up = True


@wp.func
def note_pressing(world: World, pair: int) -> None:
    """Notes whether a pair's bodies hold each other up, and whether they have just met."""
    a = world.pairs[pair].a
    b = world.pairs[pair].b
    speed = wp.where(world.pairs[pair].hit_speed > ZERO, world.pairs[pair].hit_speed, -FAR)
    for index in range(world.pairs[pair].first, world.pairs[pair].last):
        contact = world.contacts[index]
        impulse = wp.max(contact.impulse[0], ZERO)
        energy = impulse * impulse * (contact.inverse_mass_a[0] + contact.inverse_mass_b[0])
        if energy > MIN_PRESSING_ENERGY * contact.reference_energy:
            speed = wp.max(speed, world.near[contact.near].closing_speed)
            if contact.impact_speed == ZERO:
                hold_up(world, a)
                hold_up(world, b)
    if speed == -FAR or world.pairs[pair].is_joint:
        return
    now = world.step[0].now
    lower = wp.min(a, b)
    upper = wp.max(a, b)
    apart = now - world.last_pressed[lower, upper] > float64(SEPARATION_STEPS) * world.longest_step
    world.last_pressed[lower, upper] = now
    if apart and speed > MIN_EVENT_SPEED * G * world.longest_step:
        world.meetings[world.step[0].meetings] = Meeting(now, lower, upper, speed)
        world.step[0].meetings = world.step[0].meetings + 1


@wp.func
def solve_contacts(world: World) -> None:
    """Solves by rounds, unless the group is a pile that is wide or lively.

    One round carries a lively pile's weight through stacks and arches, which sweeps would let sway.
    Sweeps then settle its hits, which are local and would take many more rounds.
    """
    recall_impulses(world)
    lively = bool(False)
    world.step[0].tolerance = float64(TOLERANCE)
    if world.step[0].pile:
        share = liveliness(world)
        lively = share > LIVELY
        world.step[0].tolerance = FINE_TOLERANCE + COARSE_TOLERANCE * share
    if world.step[0].wide:
        sweep_pile(world)
    elif not lively:
        solve_impulses(world)
    elif begin_pass(world, ONE) > ZERO and run_round(world, 0, 0, ONE) > world.step[0].tolerance:
        sweep_pile(world)


@wp.func
def solve_step(world: World) -> None:
    """Sets each member's `twist` to the one that it has over the step."""
    apply_gravity(world)
    solves = int(0)
    most = wp.where(world.step[0].pile, 1, MAX_SOLVES)
    while solves < most and choose_contacts(world, solves > 0):
        build_contacts(world)
        lay_out_matrix(world)
        if world.step[0].overflowed:
            return
        if world.step[0].pile:
            bounce_pile(world)
        solve_contacts(world)
        world.step[0].solves = world.step[0].solves + 1
        # An impact's impulse does not last, so the earlier forces are kept.
        if not world.step[0].impact:
            store_forces(world)
        limit_energy(world)
        solves += 1
    for slot in range(world.step[0].members):
        world.members[slot].twist = world.members[slot].twist + world.members[slot].change
        world.members[slot].held_up = world.bodies[world.members[slot].body].driven
    if solves > 0:
        for pair in range(world.step[0].pairs):
            note_pressing(world, pair)
            if world.step[0].impact or world.step[0].pile:
                note_hard_hits(world, pair)


@wp.func
def step_group(world: World, seed: int, until: float64) -> None:
    """Takes one step with a body and its group, which ends by `until` at the latest."""
    disband(world)
    world.step[0].until = until
    join(world, seed)
    gather(world)
    plan_step(world)
    pace = wp.where(world.step[0].pile, world.step[0].seconds, FAR)
    end = world.step[0].now + world.step[0].seconds
    if end > world.step[0].until - SAME_TIME:
        end = world.step[0].until
        world.step[0].seconds = end - world.step[0].now
    solve_step(world)
    if world.step[0].overflowed:
        return
    rests = count_calm_time(world) and world.sleep and is_held_still(world)
    for slot in range(world.step[0].members):
        body = world.members[slot].body
        if rests:
            put_to_sleep(world, body)
        else:
            begin_step(world, body, world.members[slot].twist, end)
            world.bodies[body].falling = not world.members[slot].held_up
            world.bodies[body].bounced = world.step[0].impact or world.step[0].pile
            world.bodies[body].in_pile = world.step[0].pile
            world.bodies[body].pace = pace


@wp.func
def next_body(world: World) -> int:
    """Returns the awake body whose step ends first, or -1."""
    first, end = int(-1), float64(FAR)
    for body in range(world.bodies.shape[0]):
        if world.bodies[body].awake and world.bodies[body].end < end:
            first = body
            end = world.bodies[body].end
    return first


@kernel
def advance(arrays: Arrays, until: float64, work: int) -> None:
    """Steps until all bodies sleep or reach `until`, or about `work` bodies have taken a step."""
    world = arrays
    left = int(work)
    world.step[0].finished = False
    while not world.step[0].overflowed:
        seed = next_body(world)
        if seed >= 0:
            world.step[0].now = wp.min(world.bodies[seed].end, until)
        if seed < 0 or world.step[0].now > until - SAME_TIME:
            world.step[0].finished = True
            return
        if left <= 0 or world.step[0].meetings + world.pairs.shape[0] > world.meetings.shape[0]:
            return
        step_group(world, seed, until)
        left -= world.step[0].members


@kernel
def launch(arrays: Arrays, body: int, twist: spatial_vectord, driven: bool) -> None:
    world = arrays
    wake(world, body, twist)
    world.bodies[body].driven = driven
    world.bodies[body].slow_time = ZERO
    world.bodies[body].still_time = ZERO


@kernel
def finish(arrays: Arrays) -> None:
    """Records every body's motion up to now."""
    world = arrays
    for body in range(world.bodies.shape[0]):
        place(world, body)
        begin_step(world, body, spatial_vectord(), world.step[0].now)


@kernel
def survey(arrays: Arrays) -> None:
    """Makes one group of all awake bodies, finds its near particles and plans its step."""
    world = arrays
    disband(world)
    for body in range(world.bodies.shape[0]):
        if world.bodies[body].awake:
            join(world, body)
    gather(world)
    plan_step(world)


@kernel
def resample(
    segments: wp.array[Segment],
    times: wp.array[float64],
    rows: wp.array[wp.vec2i],
    positions: wp.array2d[vec3d],
    rotations: wp.array2d[mat33d],
    spins: wp.array2d[vec3d],
    falling: wp.array2d[bool],
) -> None:
    """Writes each segment's motion at the run of `times` that `rows` gives for it."""
    for index in range(segments.shape[0]):
        segment = segments[index]
        for row in range(rows[index][0], rows[index][1]):
            since, left = times[row] - segment.start, segment.end - times[row]
            way = (segment.end_position - segment.position) * (since / (since + left))
            arc = wp.where(segment.falling, HALF * G * since * left, ZERO)
            positions[row, segment.body] = segment.position + way + vec3d(ZERO, arc, ZERO)
            rotations[row, segment.body] = turned(segment.rotation, segment.spin * since)
            spins[row, segment.body] = segment.spin
            falling[row, segment.body] = segment.falling
