"""Applies a model's guesses at names, materials and size wherever the scene has nothing better."""

from collections.abc import Mapping
from dataclasses import replace

from PIL import Image

from ..common import InputError
from ..geometry.camera import fitted_size, resampled
from ..lift.joints import tied_as_photographed
from ..lift.lift import ASSUMED_SIZE, WORKING_SIDE, check_settings, scaled
from ..lift.placement.overlap import check_apart
from ..lift.placement.placing import JUST_ABOVE
from ..lift.shapes.fit_scores import scaled_about_eye
from ..scene.scene import Body, Scene
from ..scene.spec import ObjectSpec, PhysicalSpec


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
        if guess.breaks and not (body.spec.fixed or body.spec.breaks) and body.grains is None:
            used["breaks"] = True
            notes.append(f"The VLM read from the prompt that object {body.number} breaks.")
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


def with_guessed_string(scene: Scene, number: int, spot: tuple[float, float]) -> Scene:
    """Hangs an object from a spot, unless the user or another object decides what holds it."""
    body, camera = scene.bodies[scene.index(number)], scene.camera
    guess = f"The VLM guessed that object {number} hangs from {spot[0]:.2f}, {spot[1]:.2f}"
    stated = (
        body.joint or body.spec.fixed or body.offset.any() or getattr(body.spec, "stands_on", None)
    )
    if (
        stated
        or body.grains is not None
        or any(other.stands_on == number for other in scene.bodies)
    ):
        return replace(scene, notes=(*scene.notes, f"{guess} (not used: something else holds it)."))
    if body.stands_on == 0:
        body = scaled_about_eye(body, camera.position, JUST_ABOVE)
    assert scene.photo is not None and scene.labels is not None
    small = camera.resized(*fitted_size(camera.width, camera.height, WORKING_SIDE))
    labels, spec = resampled(scene.labels, small.width, small.height), ObjectSpec(hangs_from=spot)
    try:
        body = tied_as_photographed(body, spec, small, Image.fromarray(scene.photo), labels)
        hung = scene.with_body(replace(body, stands_on=None, resting=True))
        check_apart(hung)
    except InputError:
        return replace(scene, notes=(*scene.notes, f"{guess} (not used: it cannot hang there)."))
    return replace(hung, notes=(*scene.notes, f"{guess}."))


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
