"""Small scenes, and readers for what the pack writes."""

from dataclasses import replace
from pathlib import Path

import av
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from vimf_core.direct.direct import direct
from vimf_core.geometry.camera import Camera
from vimf_core.geometry.shapes import primitive
from vimf_core.scene.scene import Body, Scene
from vimf_core.scene.spec import PhysicalSpec, TakeSpec
from vimf_core.simulate.pgds import roll_out

G = 9.81


def shared(path):
    found = Path(__file__).resolve().parents[2] / "shared" / "data" / path
    if not found.exists():
        pytest.skip(f"needs the test data ../shared/data/{path}")
    return found


def body(shape, size, position, velocity=(0, 0, 0), spin=(0, 0, 0), turn=(0, 0, 0), **spec):
    """`shape` is a primitive's name or a Shape, and `turn` is in degrees about x, y and z."""
    if isinstance(shape, str):
        shape = primitive(shape, np.ones(3) * size)
    rotation = Rotation.from_euler("xyz", turn, degrees=True).as_matrix()
    position, velocity, spin = (np.array(x, float) for x in (position, velocity, spin))
    return Body(0, shape, position, rotation, PhysicalSpec(**spec), velocity, spin)


def scene(*bodies, fov=40, pitch=15, height=0.25, size=(480, 320)):
    camera = Camera.from_lens(*size, fov).pitched(pitch)
    numbered = tuple(replace(each, number=number) for number, each in enumerate(bodies, 1))
    return Scene(replace(camera, position=np.array([0, height, 0.0])), numbered)


def simulate(*bodies, seconds=5.0, **options):
    return roll_out(scene(*bodies), [[]], seconds, **options)[0]


def push(world, *pushes, seconds=5.0, **options):
    return direct(world, TakeSpec(pushes=pushes, **options), seconds)


def velocities(rollout, time):
    """[K,3]."""
    before, after = rollout.sample(np.array([time - 1e-6, time + 1e-6]))[0]
    return (after - before) / 2e-6


def read_video(path):
    with av.open(str(path)) as container:
        return np.array([frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)])
