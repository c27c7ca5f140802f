"""Draws how a photo was understood, so that a wrong guess is plain at a glance."""

from dataclasses import replace
from textwrap import wrap

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ..common import Array, Progress, circle, no_progress, unit
from ..geometry.camera import Camera
from ..geometry.frame import Frame
from ..geometry.posed import Posed
from ..scene.scene import Body, Scene
from .ground_grid import extent, grid_lines, slab_edges
from .preview import draw_numbers, object_colour, photo_view

LONG_SIDE = 768
SIDE_VIEW_WIDTH = 448
MIN_HEIGHT = 320
TINT = 0.55
"""This is the opacity of a body over the photo."""
AMBIENT = 0.58
LIGHT = unit(np.array([-0.45, 0.8, 0.4]))
"""This points toward the lamp, in the axes of the camera that looks at the bodies."""
SIDE_VIEW_PITCH_DEG, SIDE_VIEW_FOV_DEG = 8.0, 8.0
GRID_COLOUR, HORIZON_COLOUR, PAPER, INK = (0, 229, 255), (255, 214, 0), (38, 40, 46), "white"
TEXT_SIZE, LINE_HEIGHT = 16, 21
LETTER_WIDTH = 0.5
"""An average letter is this share of the text's size wide."""
MAX_DOUBTS = 6
MAX_STACK_LINES = 6
GRID_OPACITY, SLAB_OPACITY = 220, 130
"""The grid and the edges of slabs are drawn with these opacities, out of 255."""
MAX_PIXEL = 1e5
"""A line is not drawn if one of its ends is more than this many pixels off."""
NUMBER_RADIUS = 11
"""An object's number is drawn in a disc of this many pixels."""
SIDE_VIEW_MARGIN = 1.6
"""The side view shows this many times the extent of the bodies."""
ARROW_TAIL, ARROW_TIP = 0.97, 0.72
"""The camera's arrow runs between these shares of the way from the bodies to the frame."""


def check_picture(scene: Scene, progress: Progress = no_progress) -> Array:
    """Returns [h,w,3] uint8: bodies and ground on the photo and from the side, and the doubts."""
    camera, photo = photo_view(scene, LONG_SIDE)
    bodies = [body.moved(-body.offset) for body in scene.bodies]
    _draw_ground(photo, camera, scene, bodies)
    _draw_horizon(photo, camera)
    photo = _with_bodies(photo, camera, bodies, TINT, progress)

    height = max(photo.height, MIN_HEIGHT)
    beside = _side_camera(bodies, height)
    side = Image.new("RGB", (SIDE_VIEW_WIDTH, height), PAPER)
    _draw_ground(side, beside, scene, bodies)
    side = _with_bodies(side, beside, bodies, 1, progress)
    _draw_sight(side, beside, scene.camera, bodies)
    _write(side, (8, 6), "\n".join(_captions(scene)))

    width = photo.width + side.width
    columns = round(width / (LETTER_WIDTH * TEXT_SIZE))
    lines = [line for doubt in scene.doubts[:MAX_DOUBTS] for line in wrap(f"? {doubt}", columns)]
    whole = Image.new("RGB", (width, height + len(lines) * LINE_HEIGHT + 10 * bool(lines)), PAPER)
    for place, line in enumerate(lines):
        _write(whole, (8, height + 4 + place * LINE_HEIGHT), line)
    whole.paste(photo, (0, 0))
    whole.paste(side, (photo.width, 0))
    return np.asarray(whole)


def _captions(scene: Scene) -> list[str]:
    camera, stacks = scene.camera, []
    for under in sorted({body.stands_on for body in scene.bodies}, key=lambda n: (n is None, n)):
        numbers = ", ".join(str(body.number) for body in scene.bodies if body.stands_on == under)
        stacks.append(
            f"{'In the air' if under is None else f'On {under}' if under else 'On the ground'}: "
            f"{numbers}"
        )
    if len(stacks) > MAX_STACK_LINES:
        stacks[MAX_STACK_LINES - 1 :] = ["..."]
    lens = f"pitch {round(camera.pitch_deg)}°, field of view {camera.fov_deg:.0f}°"
    return [f"From the right side; {lens}", *stacks]


def _write(picture: Image.Image, at: tuple[float, float], text: str) -> None:
    font = ImageFont.load_default(TEXT_SIZE)
    ImageDraw.Draw(picture).text(at, text, INK, font, stroke_width=2, stroke_fill=PAPER)


def _draw_ground(picture: Image.Image, camera: Camera, scene: Scene, bodies: list[Body]) -> None:
    """Draws a grid where the ground at y = 0 is, and the edges of the surroundings."""
    points, opacity = grid_lines(scene.surroundings, bodies)
    draw = ImageDraw.Draw(picture, "RGBA")
    for line, own in zip(camera.project(points)[0], opacity, strict=True):
        for k in np.flatnonzero(own[:-1] * own[1:]):
            _line(draw, line[k : k + 2], (*GRID_COLOUR, round(GRID_OPACITY * own[k])))
    for ends in slab_edges(scene.surroundings):
        _line(draw, camera.project(ends)[0], (*GRID_COLOUR, SLAB_OPACITY), 2)


def _line(draw: ImageDraw.ImageDraw, ends: Array, colour: tuple[int, ...], width: int = 1) -> None:
    """Draws through pixels [N,2], unless one is behind the camera or absurdly far off."""
    if np.abs(ends).max() < MAX_PIXEL:
        draw.line(ends.ravel().tolist(), colour, width)


def _draw_horizon(picture: Image.Image, camera: Camera) -> None:
    ways = np.insert(circle(360), 1, 0, axis=1)
    pixels = camera.project(camera.position + ways)[0]
    draw = ImageDraw.Draw(picture)
    for ends in np.stack([pixels, np.roll(pixels, 1, axis=0)], axis=1):
        _line(draw, ends, HORIZON_COLOUR, 2)
    if (shown := pixels[camera.contains(pixels)]).size:
        _write(picture, (6, max(shown[shown[:, 0].argmin(), 1] - TEXT_SIZE - 6, 0)), "horizon")


def _with_bodies(
    picture: Image.Image, camera: Camera, bodies: list[Body], opacity: float, progress: Progress
) -> Image.Image:
    """Paints each body lit in its colour, and numbers it."""
    progress(1)
    view = Frame(camera, [Posed.rigid(each.shape, each.position, each.rotation) for each in bodies])
    colours, shown = np.array(picture), view.nearest.body >= 0
    lit = AMBIENT + (1 - AMBIENT) * view.normals()[shown] @ (LIGHT @ camera.rotation.T)
    paints = np.array([object_colour(body.number) for body in bodies])
    colours[view.window][shown] = lit[:, None] * paints[view.nearest.body[shown]]
    picture = Image.blend(picture, Image.fromarray(colours), opacity)
    draw_numbers(picture, camera, bodies, radius=NUMBER_RADIUS)
    return picture


def _side_camera(bodies: list[Body], height: int) -> Camera:
    """Returns a far camera on the right, which has the photo's own camera to its left."""
    low, high = extent(bodies)
    low[1] = max(min(low[1], 0), low[1] - (high - low).max())
    lens = Camera.from_lens(SIDE_VIEW_WIDTH, height, SIDE_VIEW_FOV_DEG).pitched(SIDE_VIEW_PITCH_DEG)
    turn = np.array([[0.0, 0, 1], [0, 1, 0], [-1, 0, 0]])
    camera = replace(lens, rotation=turn @ lens.rotation)
    shown = np.abs(camera.rotation[:, :2].T) @ (high - low)
    distance = (
        SIDE_VIEW_MARGIN * (shown * camera.focal / (camera.width, camera.height)).max()
        + high[0]
        - low[0]
    )
    return replace(camera, position=(low + high) / 2 - camera.forward * distance)


def _draw_sight(picture: Image.Image, side: Camera, camera: Camera, bodies: list[Body]) -> None:
    """Draws an arrow along the photo's line of sight to the bodies."""
    target = sum(extent(bodies)) / 2
    ends = side.project(np.array([target, target + 0.01 * (camera.position - target)]))[0]
    way = unit(ends[1] - ends[0])
    room = (np.array(picture.size) / 2 / np.maximum(np.abs(way), 1e-6)).min()
    tail, tip = ends[0] + way * ARROW_TAIL * room, ends[0] + way * ARROW_TIP * room
    barbs = tip + 10 * way + 6 * np.outer((1, -1), way[::-1] * (1, -1))
    draw = ImageDraw.Draw(picture)
    _line(draw, np.array([tail, tip, barbs[0], tip, barbs[1]]), HORIZON_COLOUR, 2)
    _write(picture, (max(tip[0] - 4 * TEXT_SIZE, 4), tip[1] + 6), "camera")
