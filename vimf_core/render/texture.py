"""Colours a body with the photo's own pixels."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from PIL import Image
from scipy import ndimage

from ..common import Array, dot, side_by_side, times, unit
from ..geometry.camera import Camera
from ..geometry.rays import Hits, view
from ..lift.preview import object_colour
from ..scene.clip import Clip
from ..scene.scene import Body

FINER = 3
USUAL_LIGHT = np.outer([-0.08, 0.3, 0.1, 0, 0, 0], np.ones(3))
"""Light from above, in the terms of `Skin.light`. It fills in what the photo cannot tell."""


@dataclass(frozen=True, eq=False)
class Skin:
    """The photo, projected right through a body, so that its back mirrors its front.

    The photo's shading is divided out and put back by the current normal. Light and shade then
    stay where they are while the pattern turns.

    Attributes:
        colours: [h,w,3] float32 from 0 to about 255, without shading.
        corner: [2] the pixel of `camera` at which `colours` starts.
        light: [6,3] log brightness of each channel, in terms of the world normal: x, y, z, x²,
            y², and how far it faces down, where the ground tints it.
        plain: [3] its commonest colour, for faces that the photo shows only edge-on.
        brightest: the most light that it gets. What is brighter still is its own colour.
    """

    body: Body
    camera: Camera
    colours: Array
    corner: Array
    light: Array
    plain: Array
    brightest: float = np.inf

    def texels(self, points: Array) -> Array:
        """Points [N,3] in the body's axes -> x and y [N,2] in `colours`."""
        body = self.body
        pixels = self.camera.project(times(points, body.rotation.T) + body.photographed)[0]
        return np.nan_to_num(pixels) - self.corner

    def describe(self, hits: Hits, position: Array, rotation: Array, eye: Array) -> Array:
        """[H,6] for `colours_at`: the texel, the share of `plain`, and the light's colour."""
        body, normals = self.body, hits.normals(self.body.shape)
        eyes = (
            (eye - position) @ rotation,
            (self.camera.position - body.photographed) @ body.rotation,
        )
        now, first = (np.abs(dot(normals, unit(at - hits.points))) for at in eyes)
        smeared = np.clip(now / (first + 0.02) - 1.5, 0, 1.5) / 1.5
        light = np.minimum(_brightness(times(normals, rotation.T), self.light), self.brightest)
        return side_by_side(self.texels(hits.points), smeared, light)

    def colours_at(self, values: Array) -> Array:
        """[N,3] float32 from 0 to 255, for what `describe` gave."""
        height, width = self._fine.shape[:2]
        x, y = (
            np.clip(values[:, axis] * FINER, 0, side - 1).astype(np.int32)
            for axis, side in enumerate((width, height))
        )
        colours = self._fine.reshape(-1, 3).take(y * width + x, 0)
        colours, values = np.asfortranarray(colours), np.asfortranarray(values)
        colours += (self.plain - colours) * values[:, 2:3]
        colours *= values[:, 3:6]
        return np.minimum(colours, 255, out=colours)

    @cached_property
    def _fine(self) -> Array:
        """`colours`, enlarged smoothly, so that the nearest texel is good enough."""
        size = FINER * self.colours.shape[1], FINER * len(self.colours)
        channels = (
            Image.fromarray(channel).resize(size, Image.Resampling.BILINEAR)
            for channel in np.moveaxis(self.colours, 2, 0)
        )
        return np.stack(list(map(np.asarray, channels)), axis=2)


def skin_of(clip: Clip, body: Body) -> Skin:
    """A body that the photo does not show gets a plain colour."""
    camera, photo, labels = clip.cameras[0], clip.photo, clip.labels
    window, hits = view(camera, body.shape, body.photographed, body.rotation)
    own = None if labels is None else labels[window] == body.number
    if photo is None or own is None or min(own.shape) < 2 or not own.flat[hits.rays].any():
        plain = np.full((2, 2, 3), 0.75 * object_colour(body.number), np.float32)
        return Skin(body, camera, plain, np.zeros(2), USUAL_LIGHT, plain[0, 0])

    normals = np.zeros((*own.shape, 3))
    normals.reshape(-1, 3)[hits.rays] = hits.normals(body.shape) @ body.rotation.T
    # A mask's outermost pixels are mixed with the background, so they are replaced from within.
    inset = ndimage.distance_transform_edt(np.pad(own, 1))[1:-1, 1:-1] * normals.any(axis=2)
    blur = 1.5 * max(clip.size[0] / (clip.crop[2] - clip.crop[0]), 1)
    trusted = inset > min(blur, 0.3 * inset.max())
    if clip.front is not None and clip.front[window].any():
        # Fingers shade what they hold, and that shade must not be spread over what they hide.
        unshaded = trusted & (
            ndimage.distance_transform_edt(clip.front[window] == 0) > 0.07 * max(own.shape)
        )
        trusted = unshaded if unshaded.sum() > 0.2 * trusted.sum() else trusted
    colours = photo[window].astype(np.float32)
    some = 1 + trusted.sum() // 5000
    light = _fit_light(normals[trusted][::some], colours[trusted][::some])
    brightness = _brightness(normals, light)
    brightest = 1.25 * float(np.median(brightness[trusted]))
    colours /= np.minimum(brightness, brightest)
    nearest = ndimage.distance_transform_edt(~trusted, return_distances=False, return_indices=True)
    plain = np.median(colours[trusted], axis=0)
    corner = np.array([window[1].start, window[0].start])
    return Skin(body, camera, colours[tuple(np.asarray(nearest))], corner, light, plain, brightest)


def _terms(normals: Array) -> Array:
    x, y, z = np.moveaxis(normals, -1, 0)
    return np.moveaxis(np.stack([x, y, z, x * x, y * y, np.square(np.minimum(y, 0))]), 0, -1)


def _brightness(normals: Array, light: Array) -> Array:
    return np.exp(np.clip(times(_terms(normals), light), -1.5, 1)).astype(np.float32)


def _fit_light(normals: Array, colours: Array) -> Array:
    """Ridge regression of log brightness on normals [N,3]; one flat face gives `USUAL_LIGHT`."""
    terms = _terms(normals)
    terms = terms - terms.mean(axis=0)
    unexplained = np.log(colours + 10) - terms @ USUAL_LIGHT
    grey = unexplained.mean(axis=1, keepdims=True)

    def fit(inputs: Array, outputs: Array) -> Array:
        """Stripes and print are not light, so what lies far off counts less."""
        weights = np.ones((len(inputs), 1))
        for _ in range(3):
            weighted = (inputs * weights).T
            ridge = 0.004 * weights.sum() * np.eye(inputs.shape[1])
            middle = np.average(outputs, 0, weights[:, 0])
            factors = np.linalg.solve(weighted @ inputs + ridge, weighted @ (outputs - middle))
            misses = np.square(outputs - middle - inputs @ factors).mean(axis=1, keepdims=True)
            weights = 1 / (1 + misses / 0.3**2)
        return factors

    # Only the underside gets a tint of its own; elsewhere a change of hue is the object's pattern.
    light = USUAL_LIGHT + fit(terms, grey)
    light[-1] += np.clip(fit(terms[:, -1:], unexplained - grey)[0], -0.5, 0.5)
    return light
