"""Turns a body that breaks, or a loose heap, into bodies of its own for the simulator."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..common import Array, cross, dot
from ..geometry.detail import grain_mesh
from ..geometry.fracture import fragments
from ..geometry.posed import Mesh, Posed
from ..geometry.shapes import primitive
from ..scene.rollout import Break
from ..scene.scene import Body
from ..scene.spec import PhysicalSpec, SurfaceSpec

FEWEST_SHARDS, MOST_SHARDS = 16, 60
"""A hit that just breaks a body gives the first number, which grows with the hit's speed."""
BURST = 0.22
"""Shards fly apart at about this share of the hit's speed."""
SHARD_FRICTION, SHARD_BOUNCE = 0.5, 0.25
"""Sharp edges have at least the first friction, and at most the second restitution."""
GRAIN_MATERIAL, GRAIN_ROLLING = "fruit", 0.08
"""Unless told, grains are of this, and roll against the second, since none is truly round."""


class Piece(NamedTuple):
    """A piece as it is simulated, and as it is drawn in the axes of the body that it is part of."""

    body: Body
    part: Posed


def shattered(body: Body, hit: Break) -> list[Piece]:
    """Returns the shards of a body as it is just before a hit. They keep its mass and momentum."""
    count = int(min(FEWEST_SHARDS * hit.speed / body.material.breaking_speed, MOST_SHARDS))
    found = fragments(body.shape, hit.point, count, body.material.solid and not body.shape.hollow)
    volumes = np.array([abs(each.surface.volume) for each in found])
    shares, centres = volumes / volumes.sum(), np.array([each.centre for each in found])
    arms = (centres - shares @ centres) @ body.rotation.T
    velocities = body.velocity + cross(body.spin, arms) + _burst(arms, shares, BURST * hit.speed)
    spec = PhysicalSpec(
        friction=max(body.material_value("friction"), SHARD_FRICTION),
        restitution=min(body.material_value("restitution"), SHARD_BOUNCE),
    )
    whole = replace(body, joint=None, resting=False, stands_on=None)
    return [
        Piece(
            replace(
                whole,
                shape=each.hull,
                position=body.placed(each.centre),
                velocity=velocity,
                spec=spec.model_copy(update={"mass": share * body.mass}),
            ),
            Posed(
                Mesh.from_trimesh(each.surface.copy().apply_translation(-each.centre)),
                each.centre,
                np.eye(3),
            ),
        )
        for each, share, velocity in zip(found, shares, velocities, strict=True)
    ]


def as_grains(heap: Body) -> list[Piece]:
    """Returns a loose heap's balls, which rest until their vessel moves or they are touched."""
    assert heap.grains is not None
    radii = heap.grains[:, 3]
    balls = {radius: primitive("sphere", np.full(3, 2 * radius)) for radius in set(radii)}
    given = heap.spec.model_dump(include={"material", *SurfaceSpec.model_fields}, exclude_none=True)
    usual = PhysicalSpec(material=GRAIN_MATERIAL, rolling_friction=GRAIN_ROLLING)
    spec = usual.model_copy(update=given | {"mass": heap.mass / len(radii)})
    return [
        Piece(
            replace(
                heap, shape=balls[radius], position=heap.placed(centre), spec=spec, grains=None
            ),
            Posed(grain_mesh(radius), centre, np.eye(3)),
        )
        for centre, radius in zip(heap.grains[:, :3], radii, strict=True)
    ]


def _burst(arms: Array, shares: Array, speed: float) -> Array:
    """Returns velocities [N,3] away from the centre, which carry no momentum of either kind."""
    return arms * speed / np.sqrt(shares @ dot(arms, arms))
