"""Chooses each object's body: a primitive, a body of revolution, or a free form."""

from dataclasses import replace

import numpy as np

from ...scene.scene import Body
from ...scene.spec import ObjectSpec
from .carve import carved
from .evidence import Evidence, Solid
from .fit import THINNEST, fit
from .fit_scores import depth_error, outline_error
from .form_bodies import BOXES, UPRIGHT, asked_shape, best_fit, fitted_body, with_mesh
from .forms import FORMS, OVAL_BALL, OVAL_CAN
from .inflate import inflated
from .least_squares import ROUGHNESS
from .revolve import CONVEX
from .round_bodies import Round, round_body

GOOD_MATCH = 0.06
"""A simple form is good enough if its `outline_error` is under this."""
EXACT_MATCH = 0.02
FAIR_MATCH = 0.12
"""A ball or a squat box may have this error, since fruit should roll and a toaster is not round."""
AS_GOOD = 0.012
"""Outline errors that differ by less than this are equally good."""
CAN_ALLOWANCE = 0.05
"""A body of revolution still wins with this much more error than any other form but a box."""
SHARP_CORNERS = 0.0075
"""A box that fits with less error than this has corners that a can's rims would round off."""
STANDING_ERROR = 0.025
"""A cylinder stands if it fits with less error than this, or with under twice that of lying."""
SQUAT = 1.25
"""An outline that is this much wider than it is tall is more often a box than a can."""
ROUND_CORE = 0.06
"""A body of revolution may leave out at most this share of an outline's thick part."""
ROUGH_CORE, CONE_LIKE = 0.14, 0.023
"""It may leave out the first share of a likely vessel, whose hull a cone fits within the second."""
ROUGH_FIT = 0.0105
"""A form that fits with more error than this has no claim against a body of revolution."""
ROUND_MATCH = 0.09
"""A round body with its handles may have this `outline_error`; twice that if a cone fits its
hull."""
STRAIGHT_SIDED = (0.65, 0.9)
"""A round body that fills these shares of the cylinder around it may be a can, and is one."""
MAX_APPENDED = 0.3
"""At most this share of an outline may be handles, spouts and stems."""
BOXY_ERROR = 0.015
"""A squat outline is a box if a box fits it with less error than this."""
NEARLY_A_BOX, BOXY_SOLIDITY = 0.2, 0.9
"""A box is cut to an outline only within this miss, and if the outline is at least this solid."""
BOARD_HEIGHT = 0.25
"""A supporter that is lower than this share of its length is a board, whatever else covers it."""
BOARD_SEEN_DEG = 25.0
"""From higher up, the things on a board that have no masks hide most of it."""
DEPTH_SLACK = 1.2, 0.005
"""A round body may miss the depth by this factor and offset more than the simple form does."""
STANDING_COSINE = 0.5
"""A body stands if its own Y has more than this cosine with the vertical."""


def whole_body(evidence: Evidence, solid: Solid, spec: ObjectSpec) -> Body:
    """Returns the simplest body that matches, or the one that `spec` asks for."""
    spec = spec.model_copy(update={"shape": asked_shape(spec)})
    body = _best_body(evidence, solid, spec)
    if not spec.thickness:
        return body
    # A form of that thickness may have another outline, but an inflated one never has.
    evidence = replace(evidence, thickness=spec.thickness)
    oval = OVAL_CAN if evidence.unseen_axis == 2 else FORMS["can"]
    forms = {
        "sphere": OVAL_BALL,
        "cylinder": oval if body.rotation[1, 1] > STANDING_COSINE else None,
    }
    form = forms.get(body.shape.kind, solid.form if solid.form in BOXES else None)
    if form and spec.shape != "blob":
        simple = fitted_body(evidence, best_fit(evidence, form), spec)
        # Turned sideways, it would have that thickness across the picture.
        facing = evidence.unseen_axis == 1 or abs(simple.rotation[2, 2]) > np.sqrt(0.5)
        if facing and outline_error(evidence, simple) < outline_error(evidence, body) + AS_GOOD:
            return simple
    return with_mesh(body, *inflated(evidence))


def _best_body(evidence: Evidence, solid: Solid, spec: ObjectSpec) -> Body:
    if spec.shape == "cylinder" and solid.form is FORMS["log"]:
        can = best_fit(evidence, FORMS["can"])
        solid = can if can.error < max(2 * solid.error, STANDING_ERROR) else solid
    simple = fitted_body(evidence, solid, spec)
    if spec.shape in ("box", "sphere", "cylinder", "egg"):
        return simple
    if spec.shape == "blob":
        return with_mesh(simple, *inflated(evidence))
    error = outline_error(evidence, simple)
    may_be_ball = not (spec.shape or evidence.supported or len(evidence.points))
    # From above, a disc and a ball have one outline, and balls are the commoner.
    overhead = may_be_ball and evidence.unseen_axis == 1 and solid.form in UPRIGHT
    if overhead and (ball := _ball(evidence, spec)):
        return ball
    if _is_plainly(evidence, solid, error):
        return simple
    traced = round_body(evidence, simple)
    rough, cone_error = solid.error > ROUGH_FIT, traced.cone_error if traced else np.inf
    if may_be_ball and rough and (ball := _ball(evidence, spec, cone_error)):
        return ball
    if traced and (spec.shape or _is_round(evidence, traced, solid, simple, error)):
        return _cylinder_or_traced(evidence, traced, spec)
    flat = solid.form in BOXES and solid.half[1] < BOARD_HEIGHT * solid.half[:3].max()
    board = flat and (error < NEARLY_A_BOX or evidence.descent_deg > BOARD_SEEN_DEG)
    if (
        spec.shape
        or not _is_rough(evidence, solid, error, np.inf)
        or (evidence.supported and board)
    ):
        return simple
    if _is_squat_box(evidence, solid, error) and not len(evidence.points):
        return simple
    return _free_form(evidence, solid, simple, error)


def _ball(evidence: Evidence, spec: ObjectSpec, most_error: float = np.inf) -> Body | None:
    """Returns the best ball, unless it misses the outline, or its hull by over `most_error`."""
    sphere = best_fit(evidence, FORMS["sphere"])
    ball = fitted_body(evidence, sphere, spec)
    return (
        ball if sphere.error < most_error and outline_error(evidence, ball) < FAIR_MATCH else None
    )


def _is_plainly(evidence: Evidence, solid: Solid, error: float) -> bool:
    """Tells whether the fitted form matches so well that no body of revolution is tried."""
    width, height = evidence.outline.sides
    if solid.form is FORMS["sphere"]:
        return error < FAIR_MATCH
    if solid.form in UPRIGHT:
        # From above, an outline shows no profile to trace.
        overhead = evidence.unseen_axis == 1 and not len(evidence.points)
        return error < (GOOD_MATCH if overhead else EXACT_MATCH)
    if len(evidence.points):
        return error < EXACT_MATCH
    if solid.form not in BOXES:
        return error < GOOD_MATCH and width > SQUAT * height
    return error < GOOD_MATCH and solid.form is FORMS["box"] and solid.error < SHARP_CORNERS


def _is_rough(evidence: Evidence, solid: Solid, error: float, most_error: float) -> bool:
    """Tells whether a form fits badly. A flaring outline is a box only if it fits sharply."""
    suspect = evidence.outline.flares and solid.form in BOXES
    return error >= GOOD_MATCH or solid.error > (SHARP_CORNERS if suspect else most_error)


def _is_squat_box(evidence: Evidence, solid: Solid, error: float) -> bool:
    width, height = evidence.outline.sides
    most_error = SHARP_CORNERS if evidence.outline.flares else BOXY_ERROR
    fits = solid.form in BOXES and error < FAIR_MATCH and solid.error < most_error
    return bool(fits and width > SQUAT * height)


def _is_round(evidence: Evidence, traced: Round, solid: Solid, simple: Body, error: float) -> bool:
    factor, offset = DEPTH_SLACK
    rough = _is_rough(evidence, solid, error, ROUGH_FIT)
    # A box with round edges can mimic the shoulders of a can, and is the rarer thing.
    allowance = AS_GOOD if solid.form is FORMS["box"] or len(evidence.points) else CAN_ALLOWANCE
    if _is_squat_box(evidence, solid, error) and solid.error < traced.cone_error + ROUGHNESS / 2:
        return False
    vessel = traced.cone_error < CONE_LIKE and (evidence.supported or solid.form in UPRIGHT)
    max_error = ROUND_MATCH * (2 if traced.cone_error < CONE_LIKE else 1)
    return (
        traced.core_error < (ROUGH_CORE if vessel or evidence.outline.flares else ROUND_CORE)
        and traced.appended < (MAX_APPENDED if evidence.outline.solidity < CONVEX else ROUND_MATCH)
        and outline_error(evidence, traced.body) < (max_error if rough else error + allowance)
        and depth_error(evidence, traced.body) < factor * depth_error(evidence, simple) + offset
    )


def _cylinder_or_traced(evidence: Evidence, traced: Round, spec: ObjectSpec) -> Body:
    """Returns an exact cylinder if that matches nearly as well, since it rolls truly."""
    filled = traced.body.shape.volume / (np.pi / 4 * traced.body.shape.size.prod())
    if spec.shape or traced.appended or filled < STRAIGHT_SIDED[0]:
        return traced.body
    can = fitted_body(evidence, best_fit(evidence, FORMS["can"]), spec)
    worse = outline_error(evidence, can) - outline_error(evidence, traced.body)
    return can if filled > STRAIGHT_SIDED[1] or worse < GOOD_MATCH - EXACT_MATCH else traced.body


def _free_form(evidence: Evidence, solid: Solid, simple: Body, error: float) -> Body:
    blob = with_mesh(simple, *inflated(evidence))
    if blob.shape.size.min() < THINNEST * blob.shape.size.max():
        return simple
    measured = len(evidence.points) > 0
    boxy = (
        solid.form in BOXES
        and not (evidence.supported or evidence.outline.flares)
        and error < NEARLY_A_BOX
        and solid.error < ROUGH_FIT
        and evidence.outline.solidity > BOXY_SOLIDITY
    )
    if not (measured or boxy):
        return blob
    form = solid.form if solid.form is not FORMS["cone"] else FORMS["box"]
    mesh = carved(evidence, fit([evidence], form, enclose=True)[0])
    upright = simple.rotation if simple.rotation[1, 1] > STANDING_COSINE else np.eye(3)
    cut = [] if mesh is None else [with_mesh(simple, mesh, upright)]
    return min(
        [*cut, blob, simple],
        key=lambda b: (
            max(outline_error(evidence, b), 2 * EXACT_MATCH) + 2 * depth_error(evidence, b)
        ),
    )
