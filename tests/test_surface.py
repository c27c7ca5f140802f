import numpy as np
import pytest
import trimesh

from vimf_core.training import shapes


@pytest.mark.parametrize("name", ["rock", "bowl", "ring", "cone", "dumbbell", "egg", "tray"])
def test_distance_to_a_mesh_equals_brute_force(name):
    random = np.random.default_rng(0)
    shape = getattr(shapes, name)(random)
    size = shape.size.max()
    points = shape.sample_surface(600)[0] + random.normal(0, 0.015 * size, (600, 3))
    apart = trimesh.proximity.closest_point_naive(shape.mesh, points)[1]
    # The faces around a point inside fill the whole sphere of directions.
    a, b, c = (
        trimesh.util.unitize((shape.mesh.triangles[None] - points[:, None, None]).reshape(-1, 3))
        .reshape(len(points), -1, 3, 3)
        .transpose(2, 0, 1, 3)
    )
    turns = np.arctan2((a * np.cross(b, c)).sum(2), 1 + (a * b + b * c + c * a).sum(2)).sum(1)
    error = np.abs(shape.distance(points) - np.where(turns > np.pi, -apart, apart)) / size
    assert np.percentile(error, 98) < 5e-4 and error.max() < 0.01
