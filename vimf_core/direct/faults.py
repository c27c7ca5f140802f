"""The words for a push that misses, or that surprises: each names its cause and its cure."""

from collections.abc import Collection, Iterator

from ..common import UP, length, unit
from ..scene.rollout import Contact
from .course import STILL, TIPPED, Course
from .intent import LEVEL, Intent
from .moves import rolling_axle

LONGER = "raise 'seconds', or set it to 0"
TOO_LATE = f"it starts after the simulation ends; start it sooner, or {LONGER}"
BARELY = 0.25
"""A target that moves by fewer of its diameters than this barely moves."""
HEAVIER = 2.0
"""A target that has this many times the body's mass stays put because of its weight."""


def under_way(course: Course) -> bool:
    """Tells whether the body is still moving toward its goal when its course ends."""
    intent = course.intent
    if course.speeds[-1] <= STILL * course.speeds.max():
        return False
    if intent.goal is None or intent.entrance:
        return True
    goal = intent.spot if intent.target is None else course.places[:, intent.target]
    gaps = length(goal - course.way)
    flying = intent.push.action in ("drop", "throw") and course.landing is None
    return flying or bool(gaps.argmin() == len(gaps) - 1)


def not_tipped(course: Course, marks: Collection[int]) -> str:
    cause = _out_of_time(course) or _blocked(course, marks)
    return cause or f"it does not tip over; {_harder(course.intent)}"


def out_of_swing(course: Course, goal: str) -> str:
    """Says why a body on a joint does not reach a goal of this name."""
    nearest = int(length((course.way - course.intent.goal) * LEVEL).argmin())
    if cause := _blocked(course, (), nearest):
        return cause
    if course.intent.push.speed is not None:
        return f"it swings short of {goal}; {_harder(course.intent)}"
    return f"it cannot swing to {goal}; choose a goal on its arc, or move its string or hinge"


def not_fallen(course: Course) -> str:
    if course.intent.body.joint:
        return "its string or hinge holds it up; remove that, or push it"
    return _out_of_time(course) or "something holds it up; move it clear with an offset"


def not_moved(course: Course) -> str:
    return _out_of_time(course) or _blocked(course) or f"it barely moves; {_harder(course.intent)}"


def missed_target(course: Course, marks: Collection[int]) -> str:
    intent, body, other = course.intent, course.intent.body, course.intent.other
    assert other is not None
    apart = course.places[:, intent.target] - course.way
    gaps = length(apart * LEVEL)
    nearest = int(gaps.argmin())
    toward = unit(apart[nearest] * LEVEL)
    gap = max(gaps[nearest] - body.extent_along(toward) - other.extent_along(-toward), 0)
    if cause := _out_of_time(course) or _blocked(course, marks, nearest):
        return cause
    if intent.push.action == "topple":
        return f"it falls short of {other.label}; push or throw it instead"
    if abs(apart[nearest, 1]) > body.extent_along(UP) + other.extent_along(-UP):
        side = "below" if apart[nearest, 1] > 0 else "above"
        cure = _harder(intent) if intent.push.action == "throw" else "throw it, without a 'speed'"
        return f"it stays {side} {other.label}; {cure}"
    if gaps[-1] > gaps[nearest] + body.shape.radius:
        return f"it passes {other.label} by; change its 'speed' or when it starts"
    return f"it stops {gap:.2g} m short of {other.label}; {_harder(intent)}"


def missed_spot(course: Course, tolerance: float) -> str:
    intent, off = course.intent, course.off_spot
    far, beyond = float(length(off)), float(off @ intent.heading)
    if intent.slides and not intent.grounded:
        return (
            f"its spot is in the sky or on a wall, and a {intent.push.action} stays on the ground; "
            "throw it there, or choose a spot on the ground"
        )
    if intent.push.action == "drop" and not intent.entrance and off[1] < -tolerance:
        return "its spot is higher than it starts; throw it there"
    if cause := _out_of_time(course):
        return cause
    if intent.entrance:
        return f"it ends {far:.2g} m from where it was photographed; give it a softer material"
    if beyond > tolerance and intent.push.speed is not None:
        return f"it goes {far:.2g} m too far; lower 'speed', or leave it out to have one found"
    if cause := _blocked(course, (), int(length(course.way - intent.spot).argmin())):
        return cause
    rolls = rolling_axle(intent, intent.heading).any()
    if intent.slides and not rolls and course.tilts[:, intent.index].max() > TIPPED / 4:
        return "it tips on the way; lower its 'friction', or choose a nearer spot"
    if intent.slides and not course.stop:
        return "nothing stops it on its spot; raise its friction, or aim it in a direction only"
    if intent.push.speed is not None:
        return f"it {'stops' if intent.slides else 'lands'} {far:.2g} m short; {_harder(intent)}"
    return f"it misses its spot by {far:.2g} m; choose another"


def surprises(course: Course, hit: Contact | None) -> Iterator[str]:
    """Yields a sentence for each thing about a push that is met which its user may not expect."""
    intent, push, label = course.intent, course.intent.push, course.intent.body.label
    if push.to is not None and push.speed is not None:
        yield (
            f"With a 'speed', the spot gives {label} only its heading; leave the speed out to "
            "have it get there."
        )
    if push.distance and not course.in_photo[-1] and intent.spot_off_screen:
        yield f"The {push.action} of {label} ends outside the picture; to see it, cut 'distance'."
    other, target = intent.other, intent.target
    if not hit or other is None or target is None or push.action == "drop":
        return
    stays = course.travel(target) < BARELY
    stays &= bool(course.tilts[:, target].max() < TIPPED / 4)
    watched = not course.open_ended or course.times[-1] > hit.time + intent.time_unit
    if stays and watched and not (other.spec.fixed or other.spec.held):
        times = other.mass / intent.body.mass
        cause = f", since it is {times:.0f} times as heavy" if times > HEAVIER else ""
        yield (
            f"When {label} hits it, {other.label} barely moves{cause}; give it a lighter "
            "'material' or 'mass', or give the push a higher 'speed'."
        )


def _harder(intent: Intent) -> str:
    if intent.push.speed is None:
        return "check its size, material and neighbours"
    return "raise 'speed', or leave it out to have one found"


def _out_of_time(course: Course) -> str | None:
    if not under_way(course):
        return None
    if course.cut_short:
        return f"its next push, at {course.intent.until:.3g} s, comes too soon; start that later"
    faster = "raise 'speed', or " * (course.intent.push.speed is not None)
    return f"it is still on its way when the simulation ends at {course.times[-1]:.3g} s; " + (
        faster + LONGER
    )


def _blocked(course: Course, marks: Collection[int] = (), nearest: int = -1) -> str | None:
    """Names what the body ran into until the step at which it came nearest to its goal."""
    intent, scene = course.intent, course.intent.scene
    for contact, number in course.touched:
        if not number or number in marks or contact.time > course.times[nearest]:
            continue
        index = scene.index(number)
        toward = course.places[course.step_at(contact.time), index] - course.way[0]
        if toward @ intent.heading >= 0 and number != intent.body.stands_on:
            return f"{scene.bodies[index].label} is in the way; aim at that, or {_around(intent)}"
    if intent.slides and course.way[-1, 1] < min(course.way[0, 1], 0) - intent.body.shape.radius:
        return "it falls off the edge first; throw it, or choose a nearer goal"
    return None


def _around(intent: Intent) -> str:
    """Returns the way past an obstacle that is open to this action."""
    if intent.swings:
        return "swing it another way"
    if intent.slides:
        return "throw over it"
    if intent.push.action == "topple":
        return "topple it another way"
    if intent.push.speed is not None:
        return "leave out 'speed' to have a clear way found"
    return "choose a goal that it does not cover"
