"""The clip as a glTF file: textured bodies, the camera and their animation."""

from base64 import b64encode
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from PIL import Image
from scipy.spatial import ConvexHull, HalfspaceIntersection
from scipy.spatial.transform import Rotation

from ..common import Array, circle, matvec, unit
from ..geometry.camera import Camera
from ..geometry.posed import Posed, joined_meshes
from ..lazy_imports import trimesh
from ..render.texture import Texture, texels, texture_of
from ..scene.clip import Clip
from ..scene.joints import String
from ..scene.pieces import PiecesMotion
from ..scene.scene import Body
from ..scene.string_courses import string_courses

FEWEST_FACES = 700
STRING_SIDES = 6
_FLOAT = 5126


def glb_bytes(clip: Clip, with_set: bool = False, data_uris: bool = True) -> bytes:
    """The animation runs in the video's time, with a key on every frame.

    Args:
        with_set: adds the ground around the objects, and the slabs of their surroundings.
        data_uris: stores the textures as text, which glTF allows but advises against. Under
            --disable-api-nodes, ComfyUI's page may load no other.
    """
    model = trimesh.Scene()
    around = clip.scene.surroundings
    if with_set and (around.has_floor or around.slabs):
        model.add_geometry(_set(clip), "set", "set")
    bends, paths = {}, {}
    for k, body in enumerate(clip.scene.bodies):
        if isinstance(motion := clip.rollout.deforming.get(k), PiecesMotion):
            places, turns = motion.piece_poses(clip.times)
            for n, mesh in enumerate(_pieces(texture_of(clip, k), motion.parts)):
                name = f"{body.label}, piece {n + 1}"
                model.add_geometry(mesh, name, name)
                paths[name] = places[:, n], turns[:, n]
            continue
        mesh, bends[body.label] = _body(clip, k)
        model.add_geometry(mesh, body.label, body.label)
        paths[body.label] = clip.poses[0][:, k], clip.poses[1][:, k]
    for k, courses in string_courses(clip).items():
        name = f"string of {clip.scene.bodies[k].label}"
        mesh, bends[name] = _string(clip.scene.bodies[k], courses)
        model.add_geometry(mesh, name, name)

    def finish(items: dict[Any, bytes], tree: dict[str, Any]) -> None:
        if data_uris:
            _inline_images(items, tree)
        _animate(clip, paths, bends, items, tree)

    return bytes(trimesh.exchange.gltf.export_glb(model, buffer_postprocessor=finish))


def _inline_images(items: dict[Any, bytes], tree: dict[str, Any]) -> None:
    keys = list(items)
    for image in tree.get("images", ()):
        key = keys[image.pop("bufferView")]
        image["uri"] = f"data:{image['mimeType']};base64,{b64encode(items[key]).decode()}"
        items[key] = bytes(4)


def _set(clip: Clip) -> trimesh.Trimesh:
    """Cut to a box around the action, since a viewer frames all that it is given."""
    from scipy.optimize import linprog  # It is slow to import.

    scene, positions = clip.scene, clip.poses[0]
    room = 3 * max(shape.radius for shape in scene.shapes)
    start = np.array([scene.positions.min(axis=0), scene.positions.max(axis=0)])
    reached = np.array([positions.min(axis=(0, 1)), positions.max(axis=(0, 1))])
    low, high = np.clip(reached, start[0] - 3 * room, start[1] + 3 * room) + [[-room], [room]]
    floor, parts = scene.surroundings.floor, []
    if scene.surroundings.has_floor:
        low[1] = floor - room / 30
        parts.append(trimesh.creation.box(bounds=[low, (high[0], floor, high[2])]))
    box = np.column_stack([np.vstack([np.eye(3), -np.eye(3)]), np.append(-high, low)])
    for slab in scene.surroundings.slabs:
        corners = slab.placed(slab.shape.mesh.vertices)
        planes = np.vstack([ConvexHull(corners).equations, box])
        # The centre of the largest ball within all planes, if there is one, and its radius.
        ball = linprog(
            (0, 0, 0, -1),
            np.insert(planes[:, :3], 3, 1, axis=1),
            -planes[:, 3],
            bounds=(None, None),
        ).x
        if ball[3] > 1e-3 * room:
            parts.append(
                trimesh.convex.convex_hull(HalfspaceIntersection(planes, ball[:3]).intersections)
            )
    mesh = trimesh.util.concatenate(parts)
    return _dark(mesh)


def _string(body: Body, courses: Array) -> tuple[trimesh.Trimesh, Array]:
    """Returns a tube along the first of `courses` [T,M,3], and how it is bent [T,V,3] later."""
    assert isinstance(body.joint, String)
    across = np.linalg.svd(courses[0, -1:] - courses[0, :1])[2][1:]
    ring = circle(STRING_SIDES) @ across * body.joint.width / 2
    vertices = (courses[:, :, None] + ring).reshape(len(courses), -1, 3)
    corners = np.arange(vertices.shape[1]).reshape(-1, STRING_SIDES)
    beside = np.roll(corners, -1, axis=1)
    quads = np.stack([corners[:-1], beside[:-1], beside[1:], corners[1:]], axis=2).reshape(-1, 4)
    faces = np.vstack([quads[:, :3], quads[:, [0, 2, 3]]])
    return _dark(trimesh.Trimesh(vertices[0], faces, process=False)), vertices - vertices[0]


def _dark(mesh: trimesh.Trimesh) -> trimesh.Trimesh:
    grey = trimesh.visual.material.PBRMaterial(
        baseColorFactor=(40, 40, 44, 255), metallicFactor=0, roughnessFactor=1, doubleSided=True
    )
    mesh.visual = trimesh.visual.TextureVisuals(material=grey)
    return mesh


def _textured(texture: Texture, rest: Array, faces: Array) -> tuple[trimesh.Trimesh, Array]:
    """Colours each triangle [F,3] by its best donor. Also returns the new vertices' old indices."""
    corners, donors = rest[faces], texture.wrapping.donors
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    best = (normals @ np.array([donor.facing for donor in donors]).T).argmax(axis=1)
    used, faces = np.unique(faces * len(donors) + best[:, None], return_inverse=True)
    vertex, donor = np.divmod(used, len(donors))
    turned = matvec(np.array([each.turn for each in donors])[donor], rest[vertex])
    uv = texels(texture.projection, turned) / texture.paint.shape[1::-1]
    mesh = trimesh.Trimesh(rest[vertex], faces.reshape(-1, 3), process=False)
    picture = Image.fromarray(np.minimum(texture.paint[..., :3], 255).astype(np.uint8))
    picture.encoderinfo = {"compress_level": 1}  # trimesh saves it as a PNG.
    material = trimesh.visual.material.PBRMaterial(
        baseColorTexture=picture, metallicFactor=0, roughnessFactor=0.8
    )
    uv = np.clip(uv, 0.002, 0.998) * (1, -1) + (0, 1)
    mesh.visual = trimesh.visual.TextureVisuals(uv=uv, material=material)
    return mesh, vertex


def _pieces(texture: Texture, parts: Sequence[Posed]) -> Iterator[trimesh.Trimesh]:
    """Yields each piece about its own centre. They share one material."""
    meshes = joined_meshes(tuple(part.mesh for part in parts))
    whole = _textured(texture, np.vstack([part.vertices for part in parts]), meshes.faces)[0]
    for part, faces in zip(parts, np.split(whole.faces, meshes.starts[1:-1, 1]), strict=True):
        used, faces = np.unique(faces, return_inverse=True)
        visual = trimesh.visual.TextureVisuals(whole.visual.uv[used], whole.visual.material)
        yield trimesh.Trimesh(
            whole.vertices[used] - part.centre, faces, visual=visual, process=False
        )


def _finer(vertices: Array, faces: Array) -> tuple[Array, Array]:
    """Splits large triangles, which would distort the photo's perspective.

    `vertices` [V,C] may hold further coordinates beside their own.
    """
    while len(faces) < FEWEST_FACES:
        vertices, faces = trimesh.remesh.subdivide(vertices, faces)
    return vertices, faces


def _body(clip: Clip, k: int) -> tuple[trimesh.Trimesh, Array]:
    """Returns its textured mesh at rest, and how each of its vertices is bent [T,V,3] in its axes.

    T is 0 for a rigid body.
    """
    motion, (centres, rotations) = clip.rollout.deforming.get(k), clip.poses
    mesh = motion.mesh if motion else clip.scene.shapes[k].mesh
    frames = range(clip.frames if motion else 0)
    bent = [(clip.posed[t][k].vertices - centres[t, k]) @ rotations[t, k] for t in frames]
    vertices, faces = _finer(np.hstack([mesh.vertices, *bent]), mesh.faces)
    textured, kept = _textured(texture_of(clip, k), vertices[:, :3], faces)
    shapes = vertices[kept].reshape(len(kept), -1, 3).swapaxes(0, 1)
    return textured, shapes[1:] - shapes[0]


def _centred(camera: Camera) -> tuple[Array, float]:
    """The turn [3,3] in the camera's axes to its picture's middle, and the vertical angle there.

    A glTF lens cannot be shifted, as a crop to one side shifts ours. Turning frames nearly alike.
    """
    pixels = np.array([(0.5, 0.5), (0.5, 0), (0.5, 1)]) * (camera.width, camera.height)
    middle, top, bottom = unit(camera.rays(pixels) @ camera.rotation)
    right = unit(np.cross(middle, top - bottom))
    turn = np.column_stack([right, np.cross(right, middle), -middle])
    return turn, float(np.arccos(top @ bottom))


def _animate(
    clip: Clip,
    paths: dict[str, tuple[Array, Array]],
    bends: dict[str, Array],
    items: dict[Any, bytes],
    tree: dict[str, Any],
) -> None:
    """Adds the camera and the keys, neither of which trimesh writes, to its buffers and tree.

    By a node's name, `paths` holds its positions [T,3] and rotations [T,3,3], and `bends` its morph
    targets [T,V,3], one for each frame.
    """

    def accessor(values: Array) -> int:
        values = values.astype("<f4").reshape(len(values), -1)
        name = f"keys {len(items)}"
        tree["accessors"][name] = {
            "bufferView": len(items),
            "componentType": _FLOAT,
            "count": len(values),
            "type": {1: "SCALAR", 3: "VEC3", 4: "VEC4"}[values.shape[1]],
            "min": values.min(axis=0).tolist(),
            "max": values.max(axis=0).tolist(),
        }
        items[name] = values.tobytes()
        return len(tree["accessors"]) - 1

    camera, nodes = clip.cameras[0], tree["nodes"]
    to_middle, yfov = _centred(camera)
    lens = {
        "yfov": yfov,
        "aspectRatio": camera.width / camera.height,
        "znear": 0.1 * min(shape.radius for shape in clip.scene.shapes),
    }
    tree["cameras"] = [{"type": "perspective", "perspective": lens}]
    tree["scenes"][0]["nodes"].append(len(nodes))
    nodes.append({"name": "camera", "camera": 0})

    paths["camera"] = (
        np.array([camera.position for camera in clip.cameras]),
        np.array([camera.rotation for camera in clip.cameras]) @ to_middle,
    )
    times = accessor(np.arange(clip.frames) / clip.fps)
    samplers: list[dict[str, int]] = []
    channels = []
    for index, node in enumerate(nodes):
        if node["name"] in paths:
            position, rotation = paths[node["name"]]
            for path, keys in (("translation", position), ("rotation", quaternions(rotation))):
                node[path] = keys[0].tolist()
                channels.append({"sampler": len(samplers), "target": {"node": index, "path": path}})
                samplers.append({"input": times, "output": accessor(keys)})
        if len(targets := bends.get(node["name"], ())):
            (primitive,) = tree["meshes"][node["mesh"]]["primitives"]
            primitive["targets"] = [{"POSITION": accessor(target)} for target in targets]
            channels.append(
                {"sampler": len(samplers), "target": {"node": index, "path": "weights"}}
            )
            samplers.append({"input": times, "output": accessor(np.eye(clip.frames).ravel())})
    tree["animations"] = [{"name": "rollout", "samplers": samplers, "channels": channels}]


def quaternions(rotations: Array) -> Array:
    """[T,...,3,3] -> [T,...,4] xyzw, without sign flips from one frame to the next."""
    values = Rotation.from_matrix(rotations.reshape(-1, 3, 3), assume_valid=True).as_quat(
        canonical=True
    )
    values = values.reshape(*rotations.shape[:-2], 4)
    flips = np.where(np.sum(values[1:] * values[:-1], axis=-1, keepdims=True) < 0, -1, 1)
    values[1:] *= np.cumprod(flips, axis=0)
    return values
