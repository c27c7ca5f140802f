"""Records how a push was launched, whether it did what was asked, and when."""

from dataclasses import dataclass
from typing import Any

from ..common import Array, length
from .scene import Body
from .spec import Push


@dataclass(frozen=True, eq=False)
class Verdict:
    """A push as it was resolved and judged. Times are in simulated seconds.

    Attributes:
        body: what was pushed.
        velocity: [3] m/s at the launch.
        spin: [3] rad/s at the launch.
        fault: why what was asked does not happen, with the cure; None if it does.
        notes: sentences on what a user may not expect, though it is no miss.
        key_time: the moment at which the body must be in the frame, such as that of its hit.
        done_time: when it has done what was asked. A clip that ends sooner does not show it.
        end_time: when that has played out. The automatic pace waits for this.
    """

    push: Push
    body: Body
    velocity: Array
    spin: Array
    fault: str | None
    notes: tuple[str, ...]
    key_time: float
    done_time: float
    end_time: float

    @property
    def miss(self) -> str | None:
        """The fault as a sentence that names the push."""
        subject = f"The {self.push.action} of {self.body.label}"
        return self.fault and f"{subject} does not do what was asked: {self.fault}."

    def report(self) -> dict[str, Any]:
        """Returns the push as resolved, fit for JSON."""
        return {
            **self.push.model_dump(exclude_none=True, mode="json"),
            "object": self.body.number,
            "speed": round(float(length(self.velocity)), 5),
            "velocity": (self.velocity.round(5) + 0.0).tolist(),
            "spin": (self.spin.round(5) + 0.0).tolist(),
            "met": not self.fault,
            **({"why": f"{self.fault[0].upper()}{self.fault[1:]}."} if self.fault else {}),
            **({"notes": list(self.notes)} if self.notes else {}),
        }
