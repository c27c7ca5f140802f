"""Defines `select`: the clicks and boxes that say which things in a photo are objects."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, model_validator

from .checking import Spec

MAX_SELECTED, MAX_CLICKS = 64, 64
"""At most so many objects are selected, each with so many clicks of either kind."""


def _on_the_photo(share: float) -> float:
    if not 0 <= share <= 1:
        raise ValueError("give shares of the photo's width and height from 0 to 1, not pixels")
    return share


Share = Annotated[float, AfterValidator(_on_the_photo)]
Clicks = Annotated[tuple[tuple[Share, Share], ...], Field(max_length=MAX_CLICKS)]


class Selection(Spec):
    """Says where one object is, in shares of the photo's width and height.

    Attributes:
        on: spots on it.
        off: spots that are no part of it.
        box: left, top, right and bottom around it.
    """

    on: Clicks = ()
    off: Clicks = ()
    box: tuple[Share, Share, Share, Share] | None = None

    @property
    def spots(self) -> tuple[tuple[float, float], ...]:
        """The spots on it, or else the middle of its box."""
        if self.on or not self.box:
            return self.on
        left, top, right, bottom = self.box
        return (((left + right) / 2, (top + bottom) / 2),)

    @model_validator(mode="before")
    @classmethod
    def _spot_or_box(cls, given: Any) -> Any:
        if isinstance(given, dict | Selection):
            return given
        if not isinstance(given, list | tuple) or len(given) not in (2, 4):
            raise ValueError(
                "give each object a spot [x, y], a box [x0, y0, x1, y1], or 'on', 'off' and 'box'; "
                "one object is [[0.4, 0.6]]"
            )
        return {"on": [given]} if len(given) == 2 else {"box": given}

    @model_validator(mode="after")
    def _points_at_something(self) -> Self:
        if not (self.on or self.box):
            raise ValueError("give a spot in 'on', or a 'box'")
        if self.box and not (self.box[0] < self.box[2] and self.box[1] < self.box[3]):
            raise ValueError("a box is [left, top, right, bottom], with the smaller shares first")
        return self


class SelectSpec(Spec):
    select: tuple[Selection, ...] = Field(default=(), max_length=MAX_SELECTED)
