"""Holds what an editor's node was given, and turns the editor's texts into a scene and pushes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np
from PIL import Image

from ..common import Array, InputError, Latest, Progress
from ..direct.drawn_pushes import drawn_pushes
from ..direct.photo_layout import LONG_SIDE, PhotoLayout, layout_of, traced
from ..geometry.camera import resampled
from ..lift.depth import Geometry
from ..lift.lift import Extras, lift
from ..lift.masks import label_masks
from ..lift.preview import photo_view, scaled_size
from ..lift.segment.objects import selected_masks
from ..scene.scene import Scene
from ..scene.selection import SelectSpec
from ..scene.spec import LiftSpec, Push, checked, parse_json

NOTHING_SELECTED = "Nothing is selected; click each thing that can move in the editor's photo."


class Edit(NamedTuple):
    """The JSON in the editor's widgets."""

    select: str = ""
    arrange: str = ""
    arrows: str = ""


class Session(Protocol):
    """The inputs of one editor's node. `earlier` are the pushes that its arrows are added to."""

    @property
    def earlier(self) -> tuple[Push, ...]: ...

    @property
    def size(self) -> tuple[int, int]:
        """The width and height of `picture`."""

    def picture(self) -> Image.Image:
        """Returns the photo as the editor shows it."""

    def layout(self, edit: Edit, progress: Progress) -> PhotoLayout:
        """Returns the objects as arrows find them."""

    def scene(self, edit: Edit, progress: Progress) -> Scene: ...


def pushes_of(session: Session, edit: Edit, progress: Progress) -> tuple[Push, ...]:
    return session.earlier + drawn_pushes(edit.arrows, session.layout(edit, progress))


@dataclass(frozen=True, eq=False)
class SceneSession:
    """A scene that is already lifted, so that only its arrows can be edited."""

    lifted: Scene
    earlier: tuple[Push, ...] = ()

    @property
    def size(self) -> tuple[int, int]:
        return scaled_size(self.lifted.camera.width, self.lifted.camera.height, LONG_SIDE)

    def picture(self) -> Image.Image:
        return photo_view(self.lifted, LONG_SIDE)[1]

    def layout(self, edit: Edit, progress: Progress) -> PhotoLayout:
        return layout_of(self.lifted, progress)

    def scene(self, edit: Edit, progress: Progress) -> Scene:
        return self.lifted


@dataclass(frozen=True, eq=False)
class PhotoSession:
    """A photo [H,W,3] uint8 whose objects are selected and arranged in the editor.

    Attributes:
        masks: take the place of the clicks, in a form that `label_masks` takes.
        adjusted: adds the settings of other nodes to those of the editor.
        models: the folder for SAM's weights.
    """

    photo: Array
    adjusted: Callable[[LiftSpec], LiftSpec]
    masks: Array | Sequence[Array] | None = None
    geometry: Geometry | None = None
    extras: Extras = field(default_factory=Extras)
    earlier: tuple[Push, ...] = ()
    models: Path | None = None
    _layout: Latest[PhotoLayout] = field(default_factory=Latest)
    _scene: Latest[Scene] = field(default_factory=Latest)

    @property
    def size(self) -> tuple[int, int]:
        return scaled_size(self.photo.shape[1], self.photo.shape[0], LONG_SIDE)

    def picture(self) -> Image.Image:
        return Image.fromarray(self.photo).resize(self.size, reducing_gap=2)

    def has_objects(self, edit: Edit) -> bool:
        return self.masks is not None or bool(self._selections(edit).select)

    def layout(self, edit: Edit, progress: Progress) -> PhotoLayout:
        def make() -> PhotoLayout:
            width, height = self.size
            masks = self._masks(edit, progress)
            if not self.has_objects(edit):
                return PhotoLayout(np.zeros((height, width), np.uint8), ())
            labels = label_masks(masks, *self.photo.shape[:2])[0]
            return traced(resampled(labels, width, height), {}, progress)

        return self._layout(self._selections(edit), make)

    def scene(self, edit: Edit, progress: Progress) -> Scene:
        if not self.has_objects(edit):
            raise InputError(NOTHING_SELECTED)
        given = parse_json(edit.arrange.strip() or "{}", "'arrange'")
        spec = self.adjusted(checked(LiftSpec, given, "'arrange'"))

        def make() -> Scene:
            masks = self._masks(edit, progress)
            return lift(self.photo, masks, self.geometry, spec, progress, self.extras)

        return self._scene((self._selections(edit), spec.model_dump_json()), make)

    def _selections(self, edit: Edit) -> SelectSpec:
        text = edit.select.strip() if self.masks is None else ""
        return checked(SelectSpec, {"select": parse_json(text or "[]", "'select'")}, "")

    def _masks(self, edit: Edit, progress: Progress) -> Array | Sequence[Array]:
        if self.masks is not None:
            return self.masks
        return selected_masks(self.photo, self._selections(edit).select, self.models, progress)
