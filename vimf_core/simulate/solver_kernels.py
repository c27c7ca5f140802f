"""Moves a group under its contacts' impulses, when each contact also resists like a spring.

It solves (mass + Jᵀ stiffness J) change = load for all members at once, which is what carries a
message through a whole stack in one round. The matrix has a 6x6 block for each pair of members, and
each column is stored from its first block down to the diagonal.
"""

import warp as wp
from warp import float64, mat33d, spatial_vectord, vec3d

from .state_kernels import ONE, ZERO, Block, Row, World, angular, joined, linear

MAX_WORK_FOR_A_PAIR = 30
"""A pile is wide if factoring takes more than this many products of blocks for each pair."""


@wp.func(inline=False)
def lay_out_matrix(world: World) -> None:
    for slot in range(world.step[0].members):
        world.members[slot].first_row = slot
    for pair in range(world.step[0].pairs):
        a = world.bodies[world.pairs[pair].a].slot
        b = world.bodies[world.pairs[pair].b].slot
        if b >= 0 and world.pairs[pair].last > world.pairs[pair].first:
            column = wp.max(a, b)
            world.members[column].first_row = wp.min(world.members[column].first_row, wp.min(a, b))
    used, work = int(0), int(0)
    for slot in range(world.step[0].members):
        world.members[slot].column = used - world.members[slot].first_row
        used = world.members[slot].column + slot + 1
        height = slot - world.members[slot].first_row
        work += height * height // 2
    world.step[0].wide = world.step[0].pile and work > MAX_WORK_FOR_A_PAIR * world.step[0].pairs
    if used > world.matrix.shape[0] and not world.step[0].wide:
        world.step[0].overflowed = True


@wp.func(inline=True)
def padded(along: vec3d, about: vec3d) -> Row:
    return Row(along[0], along[1], along[2], about[0], about[1], about[2], ZERO, ZERO)


@wp.func(inline=True)
def add_block(
    world: World, row: int, column: int, along: mat33d, left: mat33d, right: mat33d, about: mat33d
) -> None:
    """Adds [[along, right], [leftᵀ, about]] to a block."""
    place, lower = world.members[column].column + row, wp.transpose(left)
    block = world.matrix[place]
    for i in range(3):
        block[i] = block[i] + padded(along[i], right[i])
        block[3 + i] = block[3 + i] + padded(lower[i], about[i])
    world.matrix[place] = block


@wp.func
def stiffened(rows: mat33d, stiffness: vec3d) -> mat33d:
    """Returns the transpose of the normal's and the tangents' rows, times their stiffness."""
    sliding = stiffness[1]
    return wp.matrix_from_cols(rows[0] * stiffness[0], rows[1] * sliding, rows[2] * sliding)


@wp.func
def add_springs(world: World, pair: int) -> None:
    """Adds the stiffness of a pair's contacts to the matrix."""
    a = world.bodies[world.pairs[pair].a].slot
    b = world.bodies[world.pairs[pair].b].slot
    along, lever_a, lever_b = mat33d(), mat33d(), mat33d()
    about_a, about_b, about_both = mat33d(), mat33d(), mat33d()
    turning = float64(ZERO)
    for index in range(world.pairs[pair].first, world.pairs[pair].last):
        stiffness = world.contacts[index].stiffness
        if stiffness == vec3d():
            continue
        axes = world.contacts[index].axes
        arms_a = world.contacts[index].arms_a
        pull, twist_a = stiffened(axes, stiffness), stiffened(arms_a, stiffness)
        along += pull * axes
        lever_a += pull * arms_a
        about_a += twist_a * arms_a
        turning += stiffness[2]
        if b >= 0:
            arms_b = world.contacts[index].arms_b
            lever_b += pull * arms_b
            about_b += stiffened(arms_b, stiffness) * arms_b
            about_both += twist_a * arms_b
    twisting = wp.diag(vec3d(turning))
    add_block(world, a, a, along, lever_a, lever_a, about_a + twisting)
    if b >= 0:
        add_block(world, b, b, along, lever_b, lever_b, about_b + twisting)
        if a < b:
            add_block(world, a, b, -along, -lever_a, -lever_b, -about_both - twisting)
        else:
            add_block(world, b, a, -along, -lever_b, -lever_a, -wp.transpose(about_both) - twisting)


@wp.func(inline=False)
def assemble(world: World) -> None:
    for slot in range(world.step[0].members):
        for row in range(world.members[slot].first_row, slot + 1):
            world.matrix[world.members[slot].column + row] = Block()
        mass = wp.diag(vec3d(world.members[slot].mass))
        add_block(world, slot, slot, mass, mat33d(), mat33d(), world.members[slot].inertia)
    for pair in range(world.step[0].pairs):
        if world.pairs[pair].last > world.pairs[pair].first:
            add_springs(world, pair)


@wp.func(inline=True)
def inverse_root(block: Block) -> Block:
    """Returns the inverse of a block's lower Cholesky factor."""
    left, inverse = Block(block), Block()
    for i in range(6):
        inverse[i, i] = ONE
    for i in range(6):
        scale = ONE / wp.sqrt(wp.max(left[i, i], float64(1e-14) * block[i, i]))
        pivot, done = left[i] * scale, inverse[i] * scale
        inverse[i] = done
        for j in range(6):
            if j > i:
                left[j] = left[j] - pivot * pivot[j]
                inverse[j] = inverse[j] - done * pivot[j]
    return inverse


@wp.func(inline=True)
def times(left: Block, right: Block) -> Block:
    """Multiplies two blocks, row by row. Warp's own product is much slower."""
    product = Block()
    for i in range(6):
        for k in range(6):
            product[i] = product[i] + right[k] * left[i, k]
    return product


@wp.func(inline=False)
def factor(world: World) -> None:
    """Makes the upper Cholesky factor. A diagonal block holds the inverse of its transpose."""
    assemble(world)
    matrix = world.matrix
    for j in range(world.step[0].members):
        column = world.members[j].column
        first = world.members[j].first_row
        for i in range(first, j + 1):
            left = world.members[i].column
            block = Block(matrix[column + i])
            for k in range(wp.max(first, world.members[i].first_row), i):
                for m in range(6):
                    row = matrix[column + k][m]
                    for n in range(6):
                        block[n] = block[n] - row * matrix[left + k][m, n]
            if i < j:
                matrix[column + i] = times(matrix[left + i], block)
            else:
                matrix[column + i] = inverse_root(block)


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
    for j in range(count):
        column = world.members[j].column
        load = padded(linear(world.members[j].change), angular(world.members[j].change))
        for i in range(world.members[j].first_row, j):
            load -= world.members[i].change * world.matrix[column + i]
        world.members[j].change = world.matrix[column + j] * load
    for j in range(count - 1, -1, -1):
        column = world.members[j].column
        change = world.members[j].change * world.matrix[column + j]
        world.members[j].change = spatial_vectord(
            change[0], change[1], change[2], change[3], change[4], change[5]
        )
        for i in range(world.members[j].first_row, j):
            world.members[i].change = world.members[i].change - world.matrix[column + i] * change
