"""What a push means for one body: its motion at a given speed, and whether it worked."""

from dataclasses import dataclass

import numpy as np

from ..common import GRAVITY, UP, Array, InputError, cross, length, unit
from ..scene.rollout import Rollout
from ..scene.scene import Body, Scene
from ..scene.spec import Push

HEADINGS = {"left": (-1, 0, 0), "right": (1, 0, 0), "forward": (0, 0, -1), "back": (0, 0, 1)}
TIPPED = np.radians(40)


@dataclass(frozen=True, eq=False)
class Intent:
    """A push in a scene as it is when the push starts.

    Attributes:
        index: of the pushed body in the scene.
        target: of the body to reach, if any.
        heading: [3] a level unit vector, or zero.
    """

    push: Push
    scene: Scene
    index: int
    target: int | None
    heading: Array

    @classmethod
    def of(cls, push: Push, scene: Scene) -> "Intent":
        index = scene.index(push.object)
        body = scene.bodies[index]
        if body.spec.fixed:
            raise InputError(f"A push names {body.label}, which is fixed; remove one of the two.")
        if push.to is not None:
            camera = scene.camera
            ray = camera.rays(np.multiply(push.to, (camera.width, camera.height)))
            far = (body.position[1] - camera.position[1]) / min(ray[1], -1e-3)
            way = (camera.position + far * ray - body.position) * (1, 0, 1)
            return cls(push, scene, index, None, unit(way))
        if push.toward is None:
            heading = np.array(HEADINGS[push.direction] if push.direction else (0, 0, 0), float)
            return cls(push, scene, index, None, heading)
        target = scene.index(push.toward)
        if target == index:
            raise InputError(f"A push sends {body.label} toward itself; name another object.")
        way = (scene.bodies[target].position - body.position) * (1, 0, 1)
        if length(way) < 0.01 * body.shape.radius and push.action in ("push", "topple"):
            raise InputError(
                f"The target of {body.label} is straight above or below it; give a 'direction'."
            )
        return cls(push, scene, index, target, unit(way))

    @property
    def body(self) -> Body:
        return self.scene.bodies[self.index]

    def speeds_to_try(self) -> Array:
        """Rising m/s for a push that gives none; a single one where physics gives the answer."""
        action, natural = self.push.action, np.sqrt(GRAVITY * self.body.shape.size.max())
        if self.push.outright or action == "drop" or (action == "spin" and not self.push.aimed):
            return np.zeros(1)
        if action == "topple":
            # Much faster than this, it would leave the ground instead of tipping.
            least, most = self._tipping_speed(), 0.7 * np.sqrt(GRAVITY * length(self._pivot()[1]))
            return np.geomspace(1.15 * least, max(float(most), 2 * least), 6)
        if action == "throw" and self.target is not None:
            far, high = self._way()
            return np.array([1.05 * np.sqrt(GRAVITY * (high + np.hypot(far, high)))])
        return natural * 0.25 * 1.4 ** np.arange(12)

    def motion(self, speed: float) -> tuple[Array, Array]:
        """Velocity [3] (m/s) and spin [3] (rad/s) for the centre's `speed`."""
        push = self.push
        if push.outright:
            return np.array(push.velocity or (0, 0, 0), float), np.array(
                push.spin or (0, 0, 0), float
            )
        moves = {
            "push": self._slide,
            "topple": self._topple,
            "drop": self._drop,
            "throw": self._throw,
            "spin": self._spin,
        }
        velocity, spin = moves[push.action](speed)
        return velocity, spin if push.spin is None else np.array(push.spin, float)

    def met(self, rollout: Rollout) -> bool:
        """Whether what was asked for happens."""
        push = self.push
        if push.at_s >= rollout.duration:
            return False
        if push.outright:
            return True
        travel, tilt = self._change(rollout, self.index)
        if push.action == "topple" and tilt < (TIPPED if self.target is None else TIPPED / 4):
            return False
        if self.target is not None:
            pair = {self.body.number, self.scene.bodies[self.target].number}
            return any(
                {c.object, c.other} == pair and c.time >= push.at_s for c in rollout.contacts
            )
        if push.action == "drop":
            return bool(travel[:, 1].min() < -0.05 * self.body.shape.radius)
        return not push.aimed or bool((travel @ self.heading).max() > 0.1 * self.body.shape.radius)

    def convincing(self, rollout: Rollout) -> bool:
        """Whether it also reads clearly on screen: what should move, moves by its own size."""
        if not self.met(rollout):
            return False
        index = self.index if self.target is None else self.target
        body = self.scene.bodies[index]
        travel, tilt = self._change(rollout, index)
        distance = length(travel).max() / (2 * body.shape.radius)
        if self.target is None:
            return self.push.action == "topple" or bool(distance > 1.5)
        return body.spec.fixed or bool(distance > 0.7 or (tilt > TIPPED / 2 and distance > 0.15))

    def tidy(self, rollout: Rollout) -> bool:
        """Whether what is toppled onto a target falls on nothing else."""
        if self.push.action != "topple" or self.target is None:
            return True
        number = self.body.number
        pairs = ({contact.object, contact.other} for contact in rollout.contacts)
        touched = set().union(*(pair for pair in pairs if number in pair))
        return touched <= {0, number, self.scene.bodies[self.target].number}

    def _change(self, rollout: Rollout, index: int) -> tuple[Array, float]:
        """A body's displacements [S,3] since the push, and its largest tilt in radians."""
        after = rollout.times >= self.push.at_s
        body = self.scene.bodies[index]
        upright = rollout.rotations[after, index, 1] @ body.rotation[1]
        tilt = float(np.arccos(np.clip(upright.min(), -1, 1)))
        return rollout.positions[after, index] - body.position, tilt

    def _slide(self, speed: float) -> tuple[Array, Array]:
        """Balls and lying cylinders roll; the rest slides."""
        body, axle = self.body, cross(UP, self.heading)
        axis = body.rotation[:, 1]
        if body.shape.kind == "cylinder" and abs(axis[1]) < 0.1:
            axle = axis * (axis @ axle)
        elif body.shape.kind != "sphere" or body.clearance > 0.05 * body.shape.radius:
            return self.heading * speed, np.zeros(3)
        return self.heading * speed, axle * speed / body.shape.rolling_radius

    def _topple(self, speed: float) -> tuple[Array, Array]:
        axle, arm = self._pivot()
        spin = axle * speed / length(arm)
        return cross(spin, arm), spin

    def _pivot(self) -> tuple[Array, Array]:
        """The axis [3] to tip about, and the arm [3] from the leading lower edge to the centre."""
        body, heading = self.body, self.heading
        if body.shape.kind == "box":
            # A box tips over an edge, not a corner, if one lies roughly across its way.
            faces = unit(np.concatenate([body.rotation.T, -body.rotation.T]) * (1, 0, 1))
            if (faces @ heading).max() > 0.85:
                heading = faces[(faces @ heading).argmax()]
        height = body.reach(-UP)
        points = body.shape.outer_particles.points @ body.rotation.T
        foot = (points[points[:, 1] < -0.96 * height] @ heading).max(initial=0)
        return cross(UP, heading), UP * height - heading * foot

    def _tipping_speed(self) -> float:
        """The centre's speed that just carries it over the edge."""
        body = self.body
        axle, arm = self._pivot()
        own_axle = axle @ body.rotation
        rise = max(length(arm) - arm[1], 0.02 * arm[1])
        spread = own_axle @ body.inertia @ own_axle / body.mass
        return float(np.sqrt(2 * GRAVITY * rise / (1 + spread / (arm @ arm))))

    def _way(self) -> tuple[float, float]:
        """Metres along the ground and up to the target's centre."""
        assert self.target is not None
        way = self.scene.bodies[self.target].position - self.body.position
        return float(length(way * (1, 0, 1))), float(way[1])

    def _drop(self, speed: float) -> tuple[Array, Array]:
        """Straight down, or drifting just enough to land on the target."""
        velocity = -UP * speed
        if self.target is not None:
            far, high = self._way()
            fall = -high - self.body.reach(-UP) - self.scene.bodies[self.target].reach(UP)
            if fall > 0:
                seconds = (np.sqrt(speed**2 + 2 * GRAVITY * fall) - speed) / GRAVITY
                velocity = velocity + self.heading * far / seconds
        elif self.push.direction:
            velocity = velocity + self.heading * np.sqrt(GRAVITY * self.body.shape.radius) / 2
        return velocity, np.zeros(3)

    def _throw(self, speed: float) -> tuple[Array, Array]:
        """The flatter of the two arcs that reach the target, or else 45 degrees."""
        angle = np.pi / 4
        if self.target is not None:
            far, high = self._way()
            spare = speed**4 - GRAVITY * (GRAVITY * far**2 + 2 * high * speed**2)
            if spare >= 0:
                angle = np.arctan2(speed**2 - np.sqrt(spare), GRAVITY * far)
        return speed * (self.heading * np.cos(angle) + UP * np.sin(angle)), np.zeros(3)

    def _spin(self, speed: float) -> tuple[Array, Array]:
        """About the vertical. On the spot `speed` is the rim's; by default it does a few turns."""
        radius = self.body.shape.radius
        rate = np.sqrt(40 * max(self.body.material_value("friction"), 0.05) * GRAVITY / radius)
        return self.heading * speed, UP * (
            speed / radius if speed and not self.push.aimed else rate
        )
