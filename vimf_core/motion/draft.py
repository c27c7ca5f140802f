"""The draft video: the photo's own pixels, moving on the bodies."""

from collections.abc import Iterator

import numpy as np

from ..common import Array, Progress, length, no_progress
from ..geometry.frame import Frame
from ..geometry.posed import Posed
from ..lazy_imports import cv2
from ..render.background import Background
from ..render.canvas import Canvas, Canvases, overlaps
from ..render.front import front_cover
from ..render.layer import KERNELS, NO_SHADOW, Layer, Shader
from ..render.parallel import each_frame
from ..render.reflections import reflection
from ..render.removal import Removal
from ..render.shadows import darken, shadows
from ..render.strings import Strings
from ..render.texture import atlas_of
from ..scene.clip import Clip

HANDOVER_FRAMES, HANDOVER_PIXELS = 3, 6.0
"""A body's own pixels give way to its drawing over this many frames, or this much of its way."""


class PreparedPhoto:
    """A clip's photo with its bodies taken out of it, and their textures.

    If that is done for `every_body`, it serves all takes of the scene that are framed alike.
    """

    def __init__(self, clip: Clip, progress: Progress, every_body: bool = False) -> None:
        leaving = range(len(clip.scene.bodies)) if every_body else None
        drawn = _drawn(clip).any(axis=0) | clip.moves | every_body
        self.removal, self.lamp, self.gloss = None, None, (0.0, 0.0)
        if clip.photo is not None and clip.labels is not None:
            self.removal = removal = Removal(clip, progress, leaving).finished()
            self.lamp, self.gloss = removal.lamp, (removal.gloss, removal.gloss_blur)
        self.atlas = atlas_of(clip, overlaps(clip)[drawn].any(axis=0) | drawn, progress)


def draft_frames(
    clip: Clip, progress: Progress = no_progress, prepared: PreparedPhoto | None = None
) -> Iterator[Array]:
    """[H,W,3] uint8 frames. What has not moved keeps the photo's exact pixels.

    `progress` is only called, with 0, while the photo is prepared.
    """
    painter = _Painter(clip, prepared or PreparedPhoto(clip, progress))
    return each_frame(clip, painter.paint, painter.repeats)


def moving_objects(clip: Clip, progress: Progress = no_progress) -> Iterator[Array]:
    """[H,W,4] uint8 frames of only the bodies that move, with straight alpha, for compositing."""
    painter = _Painter(clip, PreparedPhoto(clip, progress))
    return each_frame(clip, painter.cut_out, painter.repeats)


def first_frame(clip: Clip, progress: Progress = no_progress) -> Array:
    """[H,W,3] uint8: the photo, with any object that starts elsewhere moved there."""
    if clip.photo is not None and not any(body.offset.any() for body in clip.scene.bodies):
        return clip.photo
    return _Painter(clip, PreparedPhoto(clip, progress)).paint(0)


def _drawn(clip: Clip) -> Array:
    """Returns [T,K] bool: the bodies that are not the photo's own pixels."""
    moved_camera = np.array([each is not clip.cameras[0] for each in clip.cameras])
    return np.asarray((clip.departure > 0) | moved_camera[:, None])


class _Painter:
    def __init__(self, clip: Clip, prepared: PreparedPhoto) -> None:
        self.clip, self.drawn = clip, _drawn(clip)
        self.lamp, self.gloss = prepared.lamp, prepared.gloss
        self.shader = Shader(clip, prepared.atlas)
        self.canvases = Canvases(clip, prepared.removal, self.shader)
        self.strings = (
            prepared.removal.strings.moving_in(clip) if prepared.removal else Strings(clip)
        )
        self.lingering = self._lingering()
        half = clip.shutter_deg / 720 * clip.time_scale / clip.fps
        self.shutter = list(
            zip(*(clip.posed_at(clip.times + t) for t in (-half, half)), strict=True)
        )

    def repeats(self, frame: int) -> bool:
        """Tells whether a frame is the one before it again. Blur and fades outlast a motion."""
        if not self.clip.repeats(frame) or self.lingering[frame - 1 : frame + 1].any():
            return False
        return not any(
            map(Posed.differs, self.shutter[frame - 1][0], self.shutter[frame][1], strict=True)
        )

    def paint(self, frame: int) -> Array:
        clip, canvas = self.clip, self.canvases.at(frame)
        picture, camera = canvas.picture, clip.cameras[frame]
        self.strings.draw(picture, frame)
        view = Frame(camera, clip.posed[frame], canvas.occluder, np.flatnonzero(self.drawn[frame]))
        if len(view.drawn):
            shadow = self._shade_and_mirror(canvas, frame)
            self._layer(view, frame, shadow).lay_over(picture)
            self._hand_over(picture, view, self.lingering[frame])
        if len(view.drawn) and clip.front is not None:
            opacity, colours = front_cover(clip, camera, self.canvases.photo)
            KERNELS.mix(colours, opacity, 1.0, picture)
        return picture

    def cut_out(self, frame: int) -> Array:
        clip, camera = self.clip, self.clip.cameras[frame]
        posed, moves = clip.posed[frame], clip.moves | clip.departure.any(axis=0)
        others = Frame(camera, posed, Background(clip, camera).hiding_depth, np.flatnonzero(~moves))
        view = Frame(camera, posed, others.depth(), np.flatnonzero(moves))
        casting = clip.departure[frame] * clip.arrival[frame]
        window, colours = self._layer(
            view, frame, shadows(camera, posed, casting, self.lamp).bodies
        )
        picture = np.zeros((camera.height, camera.width, 4), np.uint8)
        if colours.size:
            picture[window] = cv2.cvtColor(colours, cv2.COLOR_mRGBA2RGBA)
        if clip.front is not None:
            uncovered = 1 - front_cover(clip, camera, clip.front)[0] / np.float32(255)
            picture[..., 3] = picture[..., 3] * uncovered
        return picture

    def _layer(self, view: Frame, frame: int, shadow: Array) -> Layer:
        """Frame 0 is a photo, and so is sharp."""
        exposed = frame and self.clip.shutter_deg
        return self.shader.layer(view, self.shutter[frame] if exposed else None, shadow)

    def _shade_and_mirror(self, canvas: Canvas, frame: int) -> Array:
        """Adds what the bodies cast on the canvas, and returns the shade [h,w] on themselves."""
        clip, (gloss, blur) = self.clip, self.gloss
        camera, posed = clip.cameras[frame], clip.posed[frame]
        casting = clip.departure[frame] * clip.arrival[frame]
        if not casting.any():
            return NO_SHADOW
        shade = shadows(camera, posed, casting, self.lamp)
        darken(canvas.picture, shade.ground, canvas.ground)
        if canvas.resting is not None:
            darken(canvas.picture, shade.bodies, canvas.resting)
        if gloss:
            window, colours = reflection(self.shader, camera, posed, gloss * casting, blur)
            Layer(window, colours * canvas.ground[window][..., None]).lay_over(canvas.picture)
        return shade.bodies

    def _hand_over(self, picture: Array, view: Frame, shares: Array) -> None:
        """Brings back `shares` [K] of each body's own pixels, so that its outline does not jump."""
        index = view.index() if shares.any() else np.zeros(0)
        for k in np.flatnonzero(shares):
            window, itself, _ = self.canvases.footprints[k]
            free = (index[window] < 0) | (index[window] == k)
            KERNELS.mix(self.canvases.photo[window], itself * free, shares[k], picture[window])

    def _lingering(self) -> Array:
        """Returns [T,K] the share of the photo's own pixels that still shows of each drawn body."""
        clip, first = self.clip, self.clip.cameras[0]
        centres = clip.scene.photographed
        views = np.array([camera.project(centres)[0] for camera in clip.cameras])
        pixels = clip.travel * first.focal[0] / length(centres - first.position)
        pixels += np.nan_to_num(length(views - views[0]), nan=np.inf)
        progress = np.maximum(pixels / HANDOVER_PIXELS, self.drawn.cumsum(axis=0) / HANDOVER_FRAMES)
        progress = np.maximum.accumulate(progress)
        if clip.loops:
            ending = np.maximum(
                pixels / HANDOVER_PIXELS, np.arange(len(pixels), 0, -1)[:, None] / HANDOVER_FRAMES
            )
            progress = np.minimum(progress, np.maximum.accumulate(ending[::-1])[::-1])
        left = 1 - np.minimum(progress, 1)
        return np.asarray(left * self.drawn * bool(self.canvases.footprints))
