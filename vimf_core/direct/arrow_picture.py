"""Draws pushes as arrows on the numbered photo, before anything is simulated."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ..common import UP, Array, Progress, circle, length, no_progress, unit
from ..geometry.camera import Camera
from ..lift.preview import numbered_preview, object_colour
from ..scene.scene import Body, Scene
from ..scene.spec import Push
from .intent import Intent

CLEAR = 22
HEAD = 22
SHORTEST = 90
MARGIN = 8
"""These are the pixels kept clear around a number, of an arrow's head, of the shortest arrow, and
of the picture's margin."""
CAPTION_SIZE, CAPTION_LINE = 22, 26
"""Captions have this font size, and are stacked this many pixels apart."""
NUMBER_RADIUS = 18.0
"""No caption may come within this many pixels of an object's number."""
MIN_SPIN_RADIUS = 60
"""The ring that shows a spin has at least this radius, in pixels."""
SHAFT_INSET, HEAD_HALF_WIDTH = 0.7, 0.55
"""The shaft ends this far from the tip, and the head is this wide, in lengths of the head."""


def arrows_picture(scene: Scene, pushes: Sequence[Push], progress: Progress = no_progress) -> Array:
    """Returns the numbered preview [h,w,3] uint8, with an arrow and a caption for each push."""
    picture = Image.fromarray(numbered_preview(scene, progress=progress))
    camera, draw = scene.camera.resized(*picture.size), ImageDraw.Draw(picture)
    intents = [Intent.of(push, scene) for push in pushes]
    lines = [_line(intent, camera) for intent in intents]
    for intent, line in zip(intents, lines, strict=True):
        _draw_arrow(draw, line, tuple(object_colour(intent.body.number).astype(int).tolist()))
    font = ImageFont.load_default(CAPTION_SIZE)
    taken = [(_seen(body, camera), np.full(2, NUMBER_RADIUS)) for body in scene.bodies]
    for push, line in zip(pushes, lines, strict=True):
        caption = _caption(push)
        half = np.array([draw.textlength(caption, font) / 2 + 4, 13])
        place = _free_place(line, half, taken, picture.size)
        taken.append((place, half))
        draw.text(tuple(place), caption, "white", font, "mm", stroke_width=3, stroke_fill="black")
    return np.asarray(picture)


def _caption(push: Push) -> str:
    amounts = ((push.distance, "{:.3g} m"), (push.speed, "{:.3g} m/s"), (push.at_s, "at {:.3g} s"))
    return ", ".join([push.action, *(form.format(value) for value, form in amounts if value)])


def _free_place(
    line: Array, half: Array, taken: list[tuple[Array, Array]], size: tuple[int, int]
) -> Array:
    """Returns a pixel [2] beside the line where a caption covers the fewest boxes of `taken`."""
    middle = len(line) // 2
    across, down = np.abs(line[middle] - line[middle - 1])
    beside = (half[0] + 12, 0) if down > across else (0, -24)
    steps = np.outer([0, -1, 2, -2, 3, -3, 4, -4], (0, CAPTION_LINE))
    places = np.clip(line[middle] + beside + steps, half, size - half)
    covered = sum((np.abs(places - centre) < half + room).all(axis=1) for centre, room in taken)
    return places[np.argmin(covered)]


def _seen(body: Body, camera: Camera, step: Array | float = 0) -> Array:
    """Projects a body's photographed centre plus `step` [3] to a pixel; NaN behind the camera."""
    return camera.project(body.photographed + step)[0]


def _line(intent: Intent, camera: Camera) -> Array:
    """Returns the pixels [N,2] of a push's arrow, from its tail to its tip."""
    push, body = intent.push, intent.body
    start, limits = _seen(body, camera), np.array([camera.width, camera.height]) - MARGIN
    if push.action == "turn" or (push.action == "spin" and not push.aimed):
        radius = length(_seen(body, camera, camera.rotation[:, 0] * body.shape.radius) - start)
        return start + max(radius, MIN_SPIN_RADIUS) * np.roll(circle(48), 8, axis=0)[:40] * (
            1,
            -0.5,
        )
    way = _end(intent, camera) - start
    room = np.abs(np.where(way > 0, limits, MARGIN) - start)
    way = way * min((room / np.maximum(np.abs(way), 1e-9)).min(), 1)
    share = np.linspace(0, 1, 60)[:, None]
    # What is dropped on something beside it is first lifted.
    flies = push.action == "throw" or (push.action == "drop" and abs(way[0]) > way[1])
    line = start + share * way - flies * share * (1 - share) * np.array([0, length(way)])
    line[:, 1] = line[:, 1].clip(MARGIN)
    clear = length(line - start) > CLEAR
    if intent.target is not None:
        clear &= length(line - line[-1]) > CLEAR
    return line[clear] if clear.sum() > 1 else line


def _end(intent: Intent, camera: Camera) -> Array:
    """Returns the pixel [2] that a push aims at, which may be off the picture."""
    push, body = intent.push, intent.body
    if push.to is not None:
        return np.multiply(push.to, (camera.width, camera.height))
    if intent.path is not None:
        return np.nan_to_num(camera.project(intent.path[-1])[0])
    if intent.target is not None:
        return _seen(intent.scene.bodies[intent.target], camera)
    start, span = _seen(body, camera), 2 * body.shape.radius
    way = intent.heading * (push.distance or span) - UP * span * (push.action == "drop")
    # A short step gives the heading on screen even where the whole way passes the camera.
    step = _seen(body, camera, 1e-3 * span * unit(way)) - start
    far = float(np.nan_to_num(length(_seen(body, camera, way) - start), nan=camera.height))
    return start + max(far, SHORTEST) * (unit(step) if length(step) > 1e-6 else np.array([0, 1]))


def _draw_arrow(draw: ImageDraw.ImageDraw, line: Array, colour: tuple[int, ...]) -> None:
    tip = line[-1]
    last = np.flatnonzero(length(line - tip) > SHAFT_INSET * HEAD).max(initial=0)
    along = unit(tip - line[last])
    base, across = tip - HEAD * along, HEAD_HALF_WIDTH * HEAD * along[::-1] * (1, -1)
    shaft = line[: max(last + 1, 2)].ravel().tolist()
    draw.line(shaft, "black", 11, "curve")
    draw.line(shaft, colour, 7, "curve")
    draw.polygon(np.ravel([tip, base + across, base - across]).tolist(), colour, "black", 2)
