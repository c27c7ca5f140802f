"""Draws the scenes that the paper's network learns from."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from ...common import UP
from ...geometry.camera import Camera
from ...geometry.shapes import primitive
from ...scene.scene import Body, Scene
from ..scenes import ALL_SCENARIOS, random_scene
from ..trials import of_one_material

SCALES = (0.36, 0.64)
"""A scene's scale lies in this range."""
GENTLE_SHARE, GENTLEST = 0.3, 0.2
"""This share of the scenes starts more slowly, by a factor down to the second number."""
BALLS, BALL_SIZES = 4, (0.15, 0.55)
"""A scene of slow balls has this many, whose diameters lie in this range of metres."""
BALL_SPEEDS = (0.002, 0.15)
"""A slow ball starts to roll at a log-uniform speed in this range of m/s."""


def training_scene(seed: int, number: int) -> Scene:
    """Returns scene `number` of an endless series: each scenario in turn, and then slow balls."""
    random = np.random.default_rng([seed, number, 1])
    turn = number % (len(ALL_SCENARIOS) + 1)
    if turn == len(ALL_SCENARIOS):
        balls = tuple(_slow_ball(random, k) for k in range(1, BALLS + 1))
        return of_one_material(Scene(Camera.from_lens(64, 64), balls))
    scene = random_scene(random, list(ALL_SCENARIOS)[turn], scale=random.uniform(*SCALES))
    pace = random.uniform(GENTLEST, 1) if random.random() < GENTLE_SHARE else 1
    bodies = tuple(replace(b, velocity=b.velocity * pace, spin=b.spin * pace) for b in scene.bodies)
    return of_one_material(replace(scene, bodies=bodies))


def _slow_ball(random: Generator, number: int) -> Body:
    """Returns a ball that is about to stop, which hardly any in the scenarios does in time."""
    size = random.uniform(*BALL_SIZES)
    heading = random.uniform(0, 2 * np.pi)
    speed = np.exp(random.uniform(*np.log(BALL_SPEEDS)))
    velocity = speed * np.array([np.cos(heading), 0, np.sin(heading)])
    turn = Rotation.from_quat(random.normal(size=4)) if number > 1 else Rotation.identity()
    place = np.array([2 * BALL_SIZES[1] * number, size / 2, 0])
    ball = Body(number, primitive("sphere", np.full(3, size)), place, turn.as_matrix())
    return replace(ball, velocity=velocity, spin=np.cross(UP, velocity) / (size / 2))
