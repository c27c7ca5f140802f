"""Decides what each object stands on and which are in the air, from the photo and the settings."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

import numpy as np

from ...common import Array, InputError, length
from ...geometry.camera import Camera
from ...geometry.connectivity import reachable
from ...geometry.rays import ground_distance
from ...scene.scene import find_object, object_label
from ...scene.spec import GroundSpec, ObjectSpec
from ..appearance import Appearance
from ..outline import DOWN, Outline
from .floor import landing_place
from .stacking import Footings, seen_supporters

Supporters = tuple[int, ...] | None
"""These objects support one, the main one first. None means the air, and () the ground."""

GROUND_NAMES = ("ground", "0")
LOWEST_FOOT_DEG = 0.3
"""A foot that is seen from a lower angle than this is not on the ground."""
LEVEL_VIEW_DEG = 25.0
"""From higher up, the ground is behind whatever the photo shows."""
NO_SHADOW = 0.04
"""The ground at a foot is darker than this, as a log, wherever the two touch."""
ROUND_FOOT = 0.65
"""From this `foot_roundness` on, an outline has no flat base."""
OUT_OF_FOCUS, BUSY = -0.7, 0.012
"""Around what hangs, `ground_sharpness` is under the first, and `clutter` is over the second."""
LONG_EDGE = 0.25
"""A straight edge of this share of the long side shows a room or a table, and so a floor."""
CLEARLY_ABOVE = 0.25
"""A foot that is this share of its object's size above `ground.at` is in the air."""
OUTSIZED = 2.5
"""What would be this much further and larger than all nearer things on the ground is in the air."""


@dataclass(frozen=True, eq=False)
class Arrangement:
    """Holds what each object stands on. Objects go by their numbers.

    Attributes:
        stated: the objects whose supporters the user gave, or ruled out.
        unshadowed: those that were put on the ground, though nothing shows them touching it.
        landing: [3] the point of the ground under what is in the air, if nothing else tells it.
        landing_stated: the user gave that point.
        landing_seen: the photo shows a floor there.
        floorless: there is no floor at all, as the user says or since everything hangs.
    """

    supporters: Mapping[int, Supporters]
    stated: frozenset[int]
    unshadowed: frozenset[int]
    landing: Array
    landing_stated: bool
    landing_seen: bool
    floorless: bool


def stated_supporters(
    specs: Mapping[int, ObjectSpec], ground: GroundSpec, notes: Sequence[str] = ()
) -> dict[int, Supporters]:
    """Reads `stands_on` and `airborne` of the lifted objects, and refuses what cannot be."""
    numbered, stated = [(number, spec.name) for number, spec in specs.items()], {}
    for number, spec in specs.items():
        label = object_label(number, spec.name)
        if spec.stands_on is None:
            continue
        if spec.airborne:
            raise InputError(f"Remove 'stands_on' from {label}, or else 'airborne' and 'held'.")
        on_ground = str(spec.stands_on).strip().lower() in GROUND_NAMES
        if on_ground and ground.none:
            raise InputError(f"There is no ground for {label} to stand on; remove 'ground.none'.")
        under = [] if on_ground else [find_object(spec.stands_on, numbered, notes, "'stands_on'")]
        stated[number] = tuple(numbered[k][0] for k in under)
    try:
        TopologicalSorter(stated).prepare()
    except CycleError as error:
        circle = " on ".join(map(str, error.args[1][::-1]))
        raise InputError(
            f"'stands_on' goes in a circle ({circle}); end it on the ground."
        ) from None
    in_air = (number for number, spec in specs.items() if spec.airborne or spec.hangs_from)
    return {**dict.fromkeys(in_air), **stated}


def arranged(
    camera: Camera,
    seen: Sequence[Outline],
    footings: Footings,
    stated: Mapping[int, Supporters],
    ground: GroundSpec,
    picture: Appearance,
    tied: Collection[int],
) -> Arrangement:
    """Completes `stated`. The objects with the numbers `tied` need no floor to land on."""
    by_number = {outline.number: outline for outline in seen}
    supporters = _by_masks(camera, by_number, footings, stated, ground.none)
    grounded = [by_number[n] for n, under in supporters.items() if under == ()]
    guessed = [outline for outline in grounded if outline.number not in stated]
    unshadowed = [outline for outline in guessed if _shows_no_contact(camera, outline, picture)]
    # One thing that plainly stands shows that there is a ground for the others too.
    if len(unshadowed) == len(grounded) and not ground.outline:
        supporters |= {each.number: None for each in unshadowed if _is_among_blur(each, picture)}
    if ground.at and None not in supporters.values():
        x, y = np.multiply(ground.at, (camera.width, camera.height))
        if over := [each for each in guessed if y > each.foot[1] + CLEARLY_ABOVE * each.size]:
            supporters[min(over, key=lambda each: abs(each.foot[0] - x)).number] = None
    flying = [n for n, under in supporters.items() if under is None]
    # Blur all around what is in the air is far behind it, and no floor that it could land on.
    falling = (n for n in flying if n in stated and n not in tied)
    blurred = (_is_among_blur(by_number[n], picture) for n in falling)
    floorless = ground.none or (
        () not in supporters.values() and not ground.places and all(blurred)
    )
    in_air = [] if floorless else [by_number[number] for number in flying]
    landing, shown = landing_place(camera, in_air, ground, picture)
    doubted = frozenset(
        o.number for o in unshadowed if o.number not in flying and not ground.places
    )
    return Arrangement(
        supporters, frozenset(stated), doubted, landing, bool(ground.at), shown, floorless
    )


def _by_masks(
    camera: Camera,
    seen: Mapping[int, Outline],
    footings: Footings,
    stated: Mapping[int, Supporters],
    floorless: bool,
) -> dict[int, Supporters]:
    """Completes `stated`: a thing is on others, or else on the ground if that can be under it."""
    supporters = dict(stated)
    for number, outline in seen.items():
        too_high = camera.descent_deg(outline.foot) < LOWEST_FOOT_DEG
        if number not in stated:
            under = seen_supporters(outline, footings[number], seen, camera)
            under = tuple(n for n in under if not _rests_on(n, number, supporters))
            supporters[number] = under or (None if floorless or too_high else ())
        elif too_high and stated[number] == ():
            raise InputError(
                f"Object {number} cannot stand on the ground, since its foot is above the horizon; "
                "give a larger 'pitch_deg', or remove its 'stands_on'."
            )
    standing = [seen[n] for n, under in supporters.items() if under == ()]
    return supporters | dict.fromkeys(set(_outsized(camera, standing)) - set(stated))


def _rests_on(upper: int, lower: int, supporters: Mapping[int, Supporters]) -> bool:
    """Tells whether `upper` is already known to stand on `lower`, directly or not."""
    return lower in reachable(upper, lambda number: supporters.get(number) or ())


def _outsized(camera: Camera, standing: Sequence[Outline]) -> list[int]:
    """Returns the objects near the horizon that the ground would turn into distant giants."""
    distances = ground_distance(
        camera, camera.rays(np.reshape([o.foot for o in standing], (-1, 2)))
    )
    order = np.argsort(distances)
    distances = distances[order]
    sizes = distances * [standing[k].size for k in order]
    for place in range(1, len(order)):
        if (
            min(distances[place] / distances[place - 1], sizes[place] / sizes[:place].max())
            > OUTSIZED
        ):
            return [standing[k].number for k in order[place:]]
    return []


def _shows_no_contact(camera: Camera, outline: Outline, picture: Appearance) -> bool:
    """Tells whether an object has neither a flat base nor a shadow at its foot."""
    return bool(
        camera.pitch_deg < LEVEL_VIEW_DEG
        and not outline.cut[DOWN]
        and outline.foot_roundness > ROUND_FOOT
        and picture.contact_shadow(outline) < NO_SHADOW
    )


def _is_among_blur(outline: Outline, picture: Appearance) -> bool:
    """Tells whether all around an object's foot is far behind it, as foliage out of focus is."""
    built = (length(np.diff(picture.segments, axis=1)) > LONG_EDGE).any()
    blurred = picture.ground_sharpness(outline) < OUT_OF_FOCUS and picture.clutter(outline) > BUSY
    return blurred and not built
