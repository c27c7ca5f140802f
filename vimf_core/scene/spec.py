"""Defines and validates the shot file and its parts."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    ValidationError,
    field_validator,
    model_validator,
)

from ..common import InputError
from .checking import Spec as Spec
from .checking import checked as checked
from .checking import parse_json as parse_json
from .checking import suggest as suggest
from .materials import MATERIALS
from .selection import SelectSpec
from .video_models import VIDEO_MODELS, WAN_5B

MAX_OBJECTS = 255
"""A photo has at most this many, so that each pixel's label is one byte."""
MAX_BODIES = 500
"""A scene of plain bodies has no such labels."""
MAX_FACES = 10_000_000
MAX_PUSHES = 255
MAX_CORNERS = 64
"""The ground's outline has at most this many corners."""
MAX_SPEED = 200.0
MAX_FRAMES = 1001
MAX_SAMPLES = 20_001
"""A simulation that is not drawn has at most this many frames."""
MAX_SIDE = 4096
MAX_PIXELS = 250_000_000
"""A picture that is read has at most this many pixels."""
MAX_VIDEO_PIXELS = 1_000_000_000
"""A video that is held in memory has at most this many pixels in all its frames."""
MAX_SECONDS = 120.0
MAX_GRAINS = 300
"""A loose heap is made of at most this many balls."""
MAX_PATH = 256
"""A drawn path has at most this many spots."""
MAX_DEGREES = 36_000
DRIVE_SECONDS = 4.5
"""A turn or a move that is given no time takes this long, which fills the usual clip."""
SHUTTER_DEG = 180.0
"""The shutter angle with which films are usually shot."""


def _word(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _share(value: float) -> float:
    if not -2 <= value <= 3:
        raise ValueError("give shares of the photo's width and height, such as [0.7, 0.5]")
    return value


def _spot_or_point(place: tuple[float, ...]) -> tuple[float, ...]:
    if len(place) not in (2, 3):
        raise ValueError("give a spot [x, y] in the photo, or for 'bodies' a point [x, y, z]")
    return tuple(map(_share, place)) if len(place) == 2 else place


Word = BeforeValidator(_word)
Share = Annotated[float, AfterValidator(_share)]
"""This is a share of the photo's width or height from its top left. Outside 0 to 1 is off
screen."""
Metres = Annotated[float, Field(ge=-1e4, le=1e4)]
Size = Annotated[float, Field(ge=1e-4, le=1e3)]
Positive = Annotated[float, Field(gt=0)]
Focal = Annotated[float, Field(ge=2, le=1e7)]
Pixel = Annotated[float, Field(ge=-1e5, le=1e5)]
Speed = Annotated[float, Field(ge=-MAX_SPEED, le=MAX_SPEED)]
Spin = Annotated[float, Field(ge=-2000, le=2000)]
Point = tuple[Metres, Metres, Metres]
Place = Annotated[tuple[Metres, ...], AfterValidator(_spot_or_point)]
"""This is a spot [x, y] in shares of the photo, or among `bodies` a world point [x, y, z]."""
Action = Literal["push", "topple", "drop", "throw", "spin", "turn", "move"]
ON_THE_SPOT = ("drop", "spin", "turn")
"""These actions need no aim."""
Direction = Literal["left", "right", "forward", "back"]
DepthUnit = Literal["mm", "m", "relative"]
OBJECT_SHAPES = ("box", "sphere", "cylinder", "egg", "bottle", "cup", "bowl", "blob")


class SurfaceSpec(Spec):
    friction: float | None = Field(default=None, ge=0, le=10)
    restitution: float | None = Field(default=None, ge=0, le=1)
    rolling_friction: float | None = Field(default=None, ge=0, le=1)


class PhysicalSpec(SurfaceSpec):
    """Holds what a body and an `objects` entry have in common."""

    name: str | None = Field(default=None, max_length=200)
    material: Annotated[str, Word] | None = None
    fixed: bool = False
    held: bool = False
    breaks: bool = False
    mass: float | None = Field(default=None, ge=1e-9, le=1e9)
    inertia: tuple[Positive, Positive, Positive] | None = None

    @field_validator("material")
    @classmethod
    def _known_material(cls, name: str) -> str:
        known = re.sub(r"[\s-]+", "_", name)
        if known not in MATERIALS:
            raise ValueError(f"unknown material {name!r}; {suggest(name, list(MATERIALS))}")
        return known


class JointSpec(PhysicalSpec):
    """Adds what ties a thing to its surroundings. A scene keeps the joint that this makes."""

    hangs_from: Place | None = None
    hinge: tuple[Place, Place] | None = None

    @model_validator(mode="after")
    def _one_joint(self) -> Self:
        if self.hangs_from and self.hinge:
            raise ValueError("give 'hangs_from' or 'hinge', not both")
        if self.breaks and self.fixed:
            raise ValueError("a fixed thing cannot break; remove 'fixed' or 'breaks'")
        if self.joint_places and self.fixed:
            raise ValueError("a fixed thing cannot swing; remove 'fixed', or its string or hinge")
        return self

    @property
    def joint_places(self) -> tuple[tuple[float, ...], ...]:
        return self.hinge or ((self.hangs_from,) if self.hangs_from else ())


class ObjectSpec(JointSpec):
    shape: str | None = None
    size_m: Size | None = None
    thickness: float | None = Field(default=None, ge=0.01, le=100)
    ignore_depth: bool = False
    loose: bool = False
    airborne: bool = False
    stands_on: int | Annotated[str, Field(max_length=200)] | None = None
    offset: Point = (0, 0, 0)

    @field_validator("shape")
    @classmethod
    def _word_or_file(cls, shape: str) -> str:
        if _word(shape) in OBJECT_SHAPES:
            return str(_word(shape))
        if "." not in shape:
            cure = suggest(shape, [*OBJECT_SHAPES, "a mesh file"])
            raise ValueError(f"unknown shape {shape!r}; {cure}")
        return shape

    @model_validator(mode="before")
    @classmethod
    def _held_is_airborne(cls, data: Any) -> Any:
        held = isinstance(data, dict) and PhysicalSpec(held=data.get("held") or False).held
        return data | {"airborne": True} if held else data

    @model_validator(mode="after")
    def _tied_where_it_is(self) -> Self:
        if any(len(place) != 2 for place in self.joint_places):
            raise ValueError("give 'hangs_from' and 'hinge' as spots [x, y] in the photo")
        if self.joint_places and any(self.offset):
            raise ValueError("what is tied starts where it was photographed; remove 'offset'")
        apart = self.fixed or self.airborne or self.breaks or self.joint_places or any(self.offset)
        if self.loose and apart:
            raise ValueError(
                "a 'loose' heap lies in its vessel; give it only a name and a material"
            )
        if self.hangs_from and self.stands_on is not None:
            raise ValueError("what hangs stands on nothing; remove 'stands_on' or 'hangs_from'")
        return self

    @property
    def mesh_file(self) -> str | None:
        return None if self.shape in OBJECT_SHAPES else self.shape


class GroundSpec(SurfaceSpec):
    """Holds the ground's surface, where it is, and for a photo with depth, how it is found."""

    mask: str | None = None
    ignore_depth: bool = False
    endless: bool = False
    at: Place | None = None
    outline: tuple[Place, ...] | None = Field(default=None, min_length=3, max_length=MAX_CORNERS)
    none: bool = False

    @model_validator(mode="after")
    def _one_ground(self) -> Self:
        for key in ("at", "outline", "mask", "endless"):
            if self.none and getattr(self, key):
                raise ValueError(f"'none' says that there is no ground; remove it, or '{key}'")
        if self.endless and self.outline:
            raise ValueError("an 'endless' ground has no 'outline'; remove one of the two")
        return self

    @property
    def places(self) -> tuple[tuple[float, ...], ...]:
        """Every spot or world point that it names."""
        return (*([self.at] if self.at else []), *(self.outline or ()))


class BodySpec(JointSpec):
    shape: str
    size: tuple[Size, Size, Size]
    position: Point
    quaternion: tuple[float, float, float, float] = (0, 0, 0, 1)
    velocity: tuple[Speed, Speed, Speed] = (0, 0, 0)
    spin: tuple[Spin, Spin, Spin] = (0, 0, 0)
    up: Annotated[Literal["y", "z"], Word] | None = None

    @field_validator("quaternion")
    @classmethod
    def _a_rotation(cls, value: tuple[float, ...]) -> tuple[float, ...]:
        if not 1e-6 < max(map(abs, value)) < 1e6:
            raise ValueError("not a rotation; [0, 0, 0, 1] means unturned")
        return value

    @model_validator(mode="after")
    def _tied_in_the_world(self) -> Self:
        if any(len(place) != 3 for place in self.joint_places):
            raise ValueError("give 'hangs_from' and 'hinge' as points [x, y, z] in metres")
        return self


class Push(Spec):
    """One intent, or an outright velocity and spin. Objects go by number or by name."""

    object: int | str
    action: Annotated[Action, Word] = "push"
    toward: int | str | None = None
    direction: Annotated[Direction, Word] | None = None
    to: tuple[Share, Share] | None = None
    distance: Size | None = None
    speed: float | None = Field(default=None, ge=0, le=MAX_SPEED)
    velocity: tuple[Speed, Speed, Speed] | None = None
    spin: tuple[Spin, Spin, Spin] | None = None
    at_s: float = Field(default=0, ge=0, le=MAX_SECONDS)
    path: tuple[Place, ...] | None = Field(default=None, min_length=1, max_length=MAX_PATH)
    degrees: float | None = Field(default=None, ge=-MAX_DEGREES, le=MAX_DEGREES)
    duration_s: float | None = Field(default=None, ge=0.01, le=MAX_SECONDS)
    face_path: bool | None = None

    @property
    def driven(self) -> bool:
        """Whether its motion is prescribed for a while, whatever the body touches."""
        return self.action in ("turn", "move")

    @property
    def end_s(self) -> float:
        """When the body is left to physics, in simulated seconds."""
        return self.at_s + (self.duration_s or DRIVE_SECONDS) * self.driven

    @property
    def outright(self) -> bool:
        return self.velocity is not None or (self.spin is not None and not self.aimed)

    @property
    def aimed(self) -> bool:
        return any(aim is not None for aim in (self.toward, self.direction, self.to))

    def _given(self, *keys: str) -> list[str]:
        return [f"'{key}'" for key in keys if getattr(self, key) is not None]

    @model_validator(mode="after")
    def _driven_or_not(self) -> Self:
        if not self.driven and (keys := self._given("path", "degrees", "duration_s", "face_path")):
            raise ValueError(f"{keys[0]} is for the actions turn and move; remove it")
        if self.driven and (keys := self._given("speed", "velocity", "spin")):
            raise ValueError(f"'duration_s' sets the pace of a {self.action}; remove {keys[0]}")
        if self.action == "turn" and (
            keys := self._given("toward", "to", "path", "distance", "face_path")
        ):
            raise ValueError(f"a turn stays on the spot; remove {keys[0]}, or make it a move")
        if self.action == "turn" and self.direction not in (None, "left", "right"):
            raise ValueError("a turn's 'direction' is where its front goes: left or right")
        if self.action == "turn" and self.degrees == 0:
            raise ValueError("a turn of 0 degrees does nothing; leave 'degrees' out for a full one")
        if self.action == "move" and not (self.aimed or self.path):
            raise ValueError("a move needs 'path' (a list of spots), 'to', 'toward' or 'direction'")
        return self

    @model_validator(mode="after")
    def _one_meaning(self) -> Self:
        aims = self._given("toward", "direction", "to", "path")
        if len(aims) > 1:
            raise ValueError(f"give {aims[0]} or {aims[1]}, not both")
        if self.distance and (not self.direction or self.action == "topple"):
            raise ValueError("'distance' needs a 'direction', and a topple has none to cover")
        if self.velocity is not None and (self.aimed or self.speed is not None):
            raise ValueError("'velocity' says it all; remove the aim and 'speed'")
        if self.action in ("push", "topple", "throw") and not (self.aimed or self.outright):
            raise ValueError(f"a {self.action} needs 'toward' (an object), 'direction' or 'to'")
        return self


class TakeSpec(Spec):
    """Holds the part of a shot that sets its scene moving."""

    pushes: tuple[Push, ...] = Field(default=(), max_length=MAX_PUSHES)
    seed: int = Field(default=0, ge=0)
    variation: float = Field(default=0, ge=0, le=1)


class MoveSpec(Spec):
    dolly: float = Field(default=0, ge=-5, le=0.95)
    pan_deg: float = Field(default=0, ge=-60, le=60)


class CameraSpec(Spec):
    fov_deg: float | None = Field(default=None, ge=1, le=160)
    pitch_deg: float | None = Field(default=None, ge=-89, le=90)
    roll_deg: float | None = Field(default=None, ge=-180, le=180)
    intrinsics: tuple[Focal, Focal, Pixel, Pixel] | None = None
    position: Point | None = None
    move: MoveSpec = MoveSpec()


class VideoSpec(Spec):
    """The area, length and rate that are left out are the usual ones of `model`."""

    model: str = WAN_5B.name
    width: int | None = Field(default=None, ge=16, le=MAX_SIDE)
    height: int | None = Field(default=None, ge=16, le=MAX_SIDE)
    megapixels: float = Field(default=WAN_5B.megapixels, ge=0.001, le=MAX_SIDE**2 / 1e6)
    frames: int = Field(default=WAN_5B.frames, ge=1, le=MAX_SAMPLES)
    fps: float = Field(default=WAN_5B.fps, ge=1, le=10_000)
    time_scale: Annotated[float | Literal["auto"], Word] = "auto"
    shutter_deg: float = Field(default=SHUTTER_DEG, ge=0, le=360)
    loop: bool = False

    @model_validator(mode="before")
    @classmethod
    def _usual_for_the_model(cls, given: Any) -> Any:
        if not isinstance(given, dict) or not isinstance(given.get("model"), str):
            return given
        names = {name.casefold(): name for name in VIDEO_MODELS}
        if not (name := names.get(given["model"].strip().casefold())):
            raise ValueError(f"'model' must be one of {', '.join(VIDEO_MODELS)}")
        usual = {key: getattr(VIDEO_MODELS[name], key) for key in ("megapixels", "frames", "fps")}
        return usual | given | {"model": name}

    @field_validator("time_scale", mode="wrap")
    @classmethod
    def _auto_or_positive(cls, value: Any, check: Any) -> Any:
        try:
            scale = check(value)
        except ValidationError:
            scale = 0
        if scale != "auto" and not 1e-4 <= scale <= 100:
            raise ValueError("give 'auto' or a number from 0.0001 to 100")
        return scale

    @model_validator(mode="after")
    def _not_endless(self) -> Self:
        if self.simulated_seconds > MAX_SECONDS:
            raise ValueError(
                f"this takes {self.simulated_seconds:.0f} simulated seconds, and the limit is "
                f"{MAX_SECONDS:.0f}; lower 'frames' or 'time_scale'"
            )
        return self

    @property
    def simulated_seconds(self) -> float:
        """The most simulated seconds that a clip of these settings can show."""
        return (self.frames - 1) / self.fps * (1 if self.time_scale == "auto" else self.time_scale)


class LiftSpec(Spec):
    """Holds the part of a shot that shapes its scene."""

    camera: CameraSpec = CameraSpec()
    size_m: Size | None = None
    objects: dict[str, ObjectSpec] = Field(default={}, max_length=MAX_OBJECTS)
    pick: tuple[int, ...] = ()
    drop: tuple[int, ...] = ()
    ground: GroundSpec = GroundSpec()

    @model_validator(mode="after")
    def _places_suit_the_source(self) -> Self:
        in_world = bool(getattr(self, "bodies", ()))
        if any(len(place) != (3 if in_world else 2) for place in self.ground.places):
            wanted = "points [x, y, z] in metres" if in_world else "spots [x, y] in the photo"
            raise ValueError(f"give 'ground.at' and 'ground.outline' as {wanted}")
        if in_world and any(place[1] for place in self.ground.places):
            raise ValueError("the ground is y = 0; give its points that height")
        return self


class Shot(LiftSpec, SelectSpec, TakeSpec):
    image: str | None = None
    masks: str | tuple[str, ...] | None = None
    depth: str | None = None
    depth_unit: Annotated[DepthUnit, Word] | None = None
    front: str | None = None
    scene: str | None = None
    plate: str | None = None
    shadows: str | None = None
    bodies: tuple[BodySpec, ...] = Field(default=(), max_length=MAX_BODIES)
    video: VideoSpec = VideoSpec()

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        sources = ("image", "masks", "select", "depth", "front")
        lifting = (*sources, "size_m", "objects", "pick", "drop")
        if self.depth_unit and not self.depth:
            raise ValueError("'depth_unit' needs a 'depth' file; give one, or remove it")
        if self.scene:
            for key in (*lifting, "bodies", "ground"):
                if getattr(self, key) != type(self).model_fields[key].default:
                    raise ValueError(f"the saved scene settles '{key}'; remove it")
            if self.camera != CameraSpec(move=self.camera.move):
                raise ValueError("the saved scene settles the camera; keep only 'camera.move'")
        elif self.bodies:
            for key in (*lifting, "plate", "shadows"):
                if getattr(self, key):
                    raise ValueError(f"'{key}' belongs to a photo; remove it, or remove 'bodies'")
        elif not (self.image and (self.masks or self.select)):
            raise ValueError("give 'image' and 'masks' or 'select', or else 'bodies' or 'scene'")
        elif self.masks and self.select:
            raise ValueError("give 'masks' or 'select', not both")
        elif isinstance(self.masks, tuple) and len(self.masks) > MAX_OBJECTS:
            raise ValueError(f"there are {len(self.masks)} masks, and the limit is {MAX_OBJECTS}")
        elif self.camera.position:
            raise ValueError("the photo sets 'camera.position'; remove it")
        return self


def parse_numbers(text: str, source: str) -> tuple[int, ...]:
    """Parses object numbers as people type them: "1, 3-5", "2 4" or "[1, 2]"."""
    words = re.sub(r"\s*[-–]\s*", "-", re.sub(r"[,;\[\]]", " ", text)).split()
    numbers: list[int] = []
    for word in words:
        found = re.fullmatch(r"(\d{1,3})(?:-(\d{1,3}))?", word)
        if not found or int(found[1]) > int(found[2] or found[1]) or len(words) > MAX_BODIES:
            raise InputError(f"{source}: {word!r} is no object number; write them like 1, 3-5.")
        numbers += range(int(found[1]), int(found[2] or found[1]) + 1)
    return tuple(numbers)


def parse_spots(text: str, source: str) -> list[tuple[float, float]]:
    """Spots as people type them: "0.4, 0.85", "[0.1, 0.9], [0.9, 0.9]" or "0.1 0.9; 0.9 0.9"."""
    words = re.sub(r"[,;\[\]()]", " ", text).split()
    try:
        values = list(map(float, words))
        return list(zip(values[::2], values[1::2], strict=True))
    except ValueError:
        raise InputError(
            f"{source}: write each spot as two shares of the photo's width and height, with a "
            "decimal point, such as 0.4, 0.85."
        ) from None
