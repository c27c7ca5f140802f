"""What was assumed, found and resolved, as plain data for JSON."""

from collections.abc import Sequence
from typing import Any

from ..direct.direct import Take
from ..direct.story import what_happens
from ..lift.placement.overlap import with_supports
from ..scene.clip import Clip
from ..scene.rollout import Rollout
from ..scene.scene import Body
from ..scene.verdict import Verdict


def take_report(take: Take) -> dict[str, Any]:
    """Describes a whole rollout, whatever a clip will show of it."""
    rollout = take.rollout
    return _report(take, rollout, judgement(rollout.verdicts, what_happens(take)))


def shot_report(take: Take, clip: Clip) -> dict[str, Any]:
    """Describes what the clip shows."""
    report = _report(take, take.rollout.until(float(clip.times[-1])), clip_judgement(clip))
    return report | {"video": clip_report(clip)}


def stage_times(seconds: dict[str, float]) -> dict[str, Any]:
    return {"seconds": {stage: round(value, 3) for stage, value in seconds.items()}}


def judgement(verdicts: Sequence[Verdict], sentence: str) -> dict[str, Any]:
    misses = [verdict.miss for verdict in verdicts if verdict.fault]
    return {
        "notes": [*misses, *(note for verdict in verdicts for note in verdict.notes)],
        "met": not misses,
        "what_happens": sentence,
        "pushes": [verdict.report() for verdict in verdicts],
    }


def clip_judgement(clip: Clip) -> dict[str, Any]:
    judged = judgement(clip.verdicts, what_happens(clip))
    return judged | {"notes": [*judged["notes"], *clip.notes]}


def _report(take: Take, rollout: Rollout, judged: dict[str, Any]) -> dict[str, Any]:
    scene = rollout.scene
    camera, around = scene.camera, scene.surroundings
    notes = [*scene.notes, *judged["notes"]]
    pushed = {verdict.body.number for verdict in rollout.verdicts}
    notes += [
        f"Nothing lets go of {body.label}, which is held; add a push."
        for body in scene.bodies
        if body.spec.held and body.number not in pushed
    ]
    if not pushed and (take.rollout.positions == rollout.positions[0]).all():
        notes.append("Nothing moves; add a push.")
    return {
        "notes": notes,
        "doubts": list(scene.doubts),
        "met": judged["met"],
        "what_happens": judged["what_happens"],
        "simulator": take.simulator,
        "camera": {
            "fov_deg": round(camera.fov_deg, 2),
            "pitch_deg": round(camera.pitch_deg, 2),
            "roll_deg": round(camera.roll_deg, 2) + 0.0,
            "position": camera.position.round(5).tolist(),
        },
        "objects": [_body_report(body) for body in with_supports(scene).bodies],
        "surroundings": {
            "floor": round(around.floor, 5) if around.has_floor else None,
            "slabs": len(around.slabs),
        },
        "pushes": judged["pushes"],
        "contacts": [
            {
                "time": round(c.time, 5),
                "object": c.object,
                "other": c.other,
                "speed": round(c.speed, 4),
            }
            for c in rollout.contacts
        ],
    }


def clip_report(clip: Clip) -> dict[str, Any]:
    width, height = clip.size
    return {
        "width": width,
        "height": height,
        "frames": clip.frames,
        "fps": clip.fps,
        "time_scale": clip.time_scale,
        "crop": [round(side, 2) for side in clip.crop],
    }


def _body_report(body: Body) -> dict[str, Any]:
    keys = ("friction", "restitution", "rolling_friction")
    return {
        "number": body.number,
        "name": body.spec.name,
        "shape": body.shape.kind,
        "size": body.shape.size.round(5).tolist(),
        "position": body.position.round(5).tolist(),
        "quaternion": body.quaternion.round(5).tolist(),
        "stands_on": body.stands_on,
        "fixed": body.spec.fixed,
        "mass": float(f"{body.mass:.4g}"),
        **{key: body.material_value(key) for key in keys},
        "particles": len(body.shape.particles.radii),
    }
