"""Moves a group under its contacts' impulses, when each contact also resists like a spring.

It solves (mass + Jᵀ stiffness J) change = load for all members at once, which is what carries a
message through a whole stack in one round. The matrix has a 6x6 block for each pair of members, and
each row is stored from its first block up to the diagonal.
"""

import warp as wp
from warp import float64, spatial_matrixd, spatial_vectord, vec3d

from .state_kernels import ONE, ZERO, World, angular, joined, linear


@wp.func(inline=False)
def lay_out_matrix(world: World) -> None:
    for slot in range(world.step[0].members):
        world.members[slot].first_column = slot
    for pair in range(world.step[0].pairs):
        a = world.bodies[world.pairs[pair].a].slot
        b = world.bodies[world.pairs[pair].b].slot
        if b >= 0 and world.pairs[pair].last > world.pairs[pair].first:
            row = wp.max(a, b)
            world.members[row].first_column = wp.min(world.members[row].first_column, wp.min(a, b))
    used = int(0)
    for slot in range(world.step[0].members):
        world.members[slot].row = used - world.members[slot].first_column
        used = world.members[slot].row + slot + 1
    if used > world.matrix.shape[0]:
        world.step[0].overflowed = True


@wp.func
def add_block(world: World, row: int, column: int, block: spatial_matrixd) -> None:
    place = world.members[row].row + column
    world.matrix[place] = world.matrix[place] + block


@wp.func
def add_springs(world: World, pair: int) -> None:
    """Adds the stiffness of a pair's contacts to the matrix."""
    a = world.bodies[world.pairs[pair].a].slot
    b = world.bodies[world.pairs[pair].b].slot
    on_a, on_b, between = spatial_matrixd(), spatial_matrixd(), spatial_matrixd()
    turning = float64(ZERO)
    for index in range(world.pairs[pair].first, world.pairs[pair].last):
        stiffness = world.contacts[index].stiffness
        turning += stiffness[2]
        for channel in range(3):
            axis = world.contacts[index].axes[channel]
            spring = stiffness[wp.min(channel, 1)]
            row_a = joined(axis, world.contacts[index].arms_a[channel])
            on_a += wp.outer(row_a * spring, row_a)
            if b >= 0:
                row_b = joined(axis, world.contacts[index].arms_b[channel])
                on_b += wp.outer(row_b * spring, row_b)
                between -= wp.outer(row_a * spring, row_b)
    twisting = wp.diag(joined(vec3d(), vec3d(turning)))
    add_block(world, a, a, on_a + twisting)
    if b >= 0:
        add_block(world, b, b, on_b + twisting)
        if a > b:
            add_block(world, a, b, between - twisting)
        else:
            add_block(world, b, a, wp.transpose(between) - twisting)


@wp.func
def assemble(world: World) -> None:
    for slot in range(world.step[0].members):
        row = world.members[slot].row
        inertia = world.members[slot].inertia
        for column in range(world.members[slot].first_column, slot):
            world.matrix[row + column] = spatial_matrixd()
        block = wp.diag(spatial_vectord(world.members[slot].mass))
        for i in range(3):
            for j in range(3):
                block[3 + i, 3 + j] = inertia[i, j]
        world.matrix[row + slot] = block
    for pair in range(world.step[0].pairs):
        if world.pairs[pair].last > world.pairs[pair].first:
            add_springs(world, pair)


@wp.func
def inverse_root(block: spatial_matrixd) -> spatial_matrixd:
    """Returns the inverse of a block's lower Cholesky factor."""
    left, inverse = spatial_matrixd(block), wp.diag(spatial_vectord(ONE))
    for i in range(6):
        scale = ONE / wp.sqrt(wp.max(left[i, i], float64(1e-14) * block[i, i]))
        pivot, done = left[i] * scale, inverse[i] * scale
        inverse[i] = done
        for j in range(i + 1, 6):
            left[j] = left[j] - pivot * pivot[j]
            inverse[j] = inverse[j] - done * pivot[j]
    return inverse


@wp.func(inline=False)
def factor(world: World) -> None:
    """Makes the Cholesky factor for the contacts' stiffness, with its diagonal blocks inverted."""
    assemble(world)
    for i in range(world.step[0].members):
        row = world.members[i].row
        first = world.members[i].first_column
        for j in range(first, i + 1):
            above = world.members[j].row
            block = world.matrix[row + j]
            for k in range(wp.max(first, world.members[j].first_column), j):
                block -= world.matrix[row + k] * wp.transpose(world.matrix[above + k])
            if j < i:
                world.matrix[row + j] = block * wp.transpose(world.matrix[above + j])
            else:
                world.matrix[row + j] = inverse_root(block)


@wp.func(inline=False)
def sum_impulses(world: World) -> None:
    """Sets each member's `change` to the sum of the contacts' impulses on it."""
    for slot in range(world.step[0].members):
        world.members[slot].change = spatial_vectord()
    for pair in range(world.step[0].pairs):
        push, turn_a, turn_b = vec3d(), vec3d(), vec3d()
        for index in range(world.pairs[pair].first, world.pairs[pair].last):
            impulse = world.contacts[index].impulse
            axes = world.contacts[index].axes
            along, about = linear(impulse), angular(impulse) * axes
            push += along * axes
            turn_a += along * world.contacts[index].arms_a + about
            turn_b += along * world.contacts[index].arms_b + about
        a = world.bodies[world.pairs[pair].a].slot
        b = world.bodies[world.pairs[pair].b].slot
        world.members[a].change = world.members[a].change + joined(push, turn_a)
        if b >= 0:
            world.members[b].change = world.members[b].change - joined(push, turn_b)


@wp.func(inline=False)
def respond_freely(world: World) -> None:
    """Sets each member's `change` to what the contacts' impulses do to its twist."""
    sum_impulses(world)
    for slot in range(world.step[0].members):
        load = world.members[slot].change
        world.members[slot].change = joined(
            linear(load) / world.members[slot].mass,
            world.members[slot].inverse_inertia * angular(load),
        )


@wp.func(inline=False)
def respond(world: World) -> None:
    """Does as `respond_freely`, while each contact also resists with its stiffness."""
    factor(world)
    sum_impulses(world)
    count = world.step[0].members
    for i in range(count):
        row = world.members[i].row
        load = world.members[i].change
        for j in range(world.members[i].first_column, i):
            load -= world.matrix[row + j] * world.members[j].change
        world.members[i].change = world.matrix[row + i] * load
    for i in range(count - 1, -1, -1):
        row = world.members[i].row
        change = world.members[i].change * world.matrix[row + i]
        world.members[i].change = change
        for j in range(world.members[i].first_column, i):
            world.members[j].change = world.members[j].change - change * world.matrix[row + j]
