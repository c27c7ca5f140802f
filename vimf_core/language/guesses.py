"""Applies a model's guesses at names, materials and size wherever the scene has nothing better."""

from collections.abc import Mapping
from dataclasses import replace

from ..common import InputError
from ..lift.lift import ASSUMED_SIZE, check_settings, scaled
from ..scene.scene import Body, Scene
from ..scene.spec import PhysicalSpec


def largest(scene: Scene) -> Body:
    """Returns the body that the scene's size is stated by."""
    return max(scene.bodies, key=lambda body: body.shape.size.max())


def with_guesses(scene: Scene, objects: Mapping[int, PhysicalSpec], size_m: float | None) -> Scene:
    """Returns the scene with the guesses, and with a note on each that says whether it was used."""
    bodies, notes = [], list(scene.notes)
    for body in scene.bodies:
        guess = objects.get(body.number, PhysicalSpec())
        guessed = guess.model_dump(include={"name", "material"}, exclude_none=True)
        used = {key: value for key, value in guessed.items() if _may_guess(scene, body, key, value)}
        bodies.append(replace(body, spec=body.spec.model_copy(update=used)))
        told = [
            f"the {key} '{value}'"
            + ("" if key in used else " (not used: your settings outrank it)")
            for key, value in guessed.items()
        ]
        if told:
            notes.append(f"For object {body.number}, the VLM guessed {' and '.join(told)}.")
    scene = replace(scene, bodies=tuple(bodies), notes=tuple(notes))
    return scene if size_m is None else _sized(scene, size_m)


def _may_guess(scene: Scene, body: Body, key: str, value: str) -> bool:
    """Tells whether a guess leaves all that the user set as it was meant."""
    if getattr(body.spec, key):
        return False
    if key == "material":
        # It would change the mass that a given inertia belongs to.
        return not body.spec.inertia or bool(body.spec.mass)
    try:
        scene.index(value)
    except InputError:
        return True
    return False


def _sized(scene: Scene, size_m: float) -> Scene:
    body = largest(scene)
    before = float(body.shape.size.max())
    guess = f"The VLM guessed that object {body.number} is {size_m:.3g} m long"
    if ASSUMED_SIZE not in scene.notes:
        note = f"{guess} (not used: {before:.3g} m was set or measured)."
        return replace(scene, notes=(*scene.notes, note))
    sized = scaled(scene, size_m / before)
    try:
        check_settings(sized)
    except InputError:
        note = f"{guess} (not used: your offsets or inertia do not fit that size)."
        return replace(scene, notes=(*scene.notes, note))
    return replace(sized, notes=(*(n for n in scene.notes if n != ASSUMED_SIZE), f"{guess}."))
