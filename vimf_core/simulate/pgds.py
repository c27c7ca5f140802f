"""Rolls a scene out with the contact network, once or in many variants at a time."""

from collections.abc import Sequence

import numpy as np

from ..common import GRAVITY, Array, Progress, no_progress, one_blas_thread
from ..scene.rollout import Rollout
from ..scene.scene import Scene
from .contact_events import SEPARATION_STEPS, ContactEvents
from .launch import Decided, Launch, due_twists
from .network import ContactNetwork
from .stepper import Stepper, StepResult
from .system import State, System
from .weights_file import shipped_network

MIN_EVENT_SPEED = 0.02
"""A contact makes an event if it closes faster than this share of what gravity adds in a step."""


@one_blas_thread()
def roll_out(
    scene: Scene,
    variants: Sequence[Sequence[Launch]],
    seconds: float,
    progress: Progress = no_progress,
    network: ContactNetwork | None = None,
    sleep: bool = True,
    starts: tuple[Array, Array, Array] | None = None,
    decided: Decided | None = None,
) -> list[Rollout]:
    """Returns one rollout for each list of launches, until all is still or `seconds` have passed.

    Args:
        sleep: bodies that rest cost nothing, and stay exactly still, until they are touched.
        starts: positions [W,K,3], rotations [W,K,3,3] and twists [W,K,6] in place of the scene's.
    """
    system = System(scene, progress)
    state = State.from_bodies(system, *(starts or _copies(scene, len(variants))))
    if sleep:
        state.awake &= np.resize(
            [not body.resting for body in system.bodies] + [False], len(state.lag)
        )
    stepper = Stepper(system, state, network or shipped_network(), sleep)
    waiting = [sorted(launches, key=lambda launch: launch.time) for launches in variants]
    recorder = _Recorder(system, len(variants))
    now = np.zeros(len(variants))
    while True:
        for world, launches in enumerate(waiting):
            for body, twist in due_twists(launches, now[world]).items():
                stepper.launch(world * system.count + body, twist)
        upcoming = np.array([launches[0].time if launches else np.inf for launches in waiting])
        awake = state.awake.reshape(len(now), -1).any(axis=1)
        left = np.minimum(upcoming, seconds) - now
        left[(left < 1e-12) | ~(awake | np.isfinite(upcoming))] = 0
        if decided:
            turns = state.rotation.reshape(len(now), -1, 3, 3)[:, : len(scene.bodies)]
            left[decided(now, turns)] = 0
        recorder.pose(now, state)
        if not left.any():
            early = (now < seconds - 1e-9).tolist()
            return [recorder.rollout(w, settled) for w, settled in enumerate(early)]
        progress(now[left > 0].min() / seconds)
        result = stepper.advance(left)
        recorder.step(now, state, result)
        now = now + result.seconds


def _copies(scene: Scene, worlds: int) -> list[Array]:
    twists = np.array([np.concatenate([body.velocity, body.spin]) for body in scene.bodies])
    return [np.repeat(x[None], worlds, 0) for x in (scene.positions, scene.rotations, twists)]


class _Recorder:
    """Collects every world's poses and contacts."""

    def __init__(self, system: System, worlds: int) -> None:
        self.system = system
        self.poses: list[tuple[Array, Array, Array]] = []
        self.motions: list[tuple[Array, Array]] = []
        separation_s = SEPARATION_STEPS * system.longest_step
        min_speed = MIN_EVENT_SPEED * GRAVITY * system.longest_step
        self.events = ContactEvents(system.numbers, separation_s, min_speed, worlds)

    def pose(self, now: Array, state: State) -> None:
        self.poses.append((now, state.position, state.rotation))

    def step(self, now: Array, state: State, result: StepResult) -> None:
        self.motions.append((result.spin, state.falling))
        first, second = np.sort(result.pressed, axis=1).T
        times = now[first // self.system.count]
        if (new := self.events.press(times, first, second)).any():
            self.events.record(times[new], first[new], second[new], result.closing_speed[new])

    def rollout(self, world: int, settled: bool) -> Rollout:
        start = world * self.system.count
        rows = slice(start, start + len(self.system.scene.bodies))
        times = np.array([now[world] for now, _, _ in self.poses])
        steps = int(times.argmax())
        poses, motions = self.poses[: steps + 1], self.motions[:steps]
        positions = np.array([position[rows] for _, position, _ in poses])
        still = np.zeros_like(positions[0])
        return Rollout(
            scene=self.system.scene,
            times=times[: steps + 1],
            positions=positions,
            rotations=np.array([rotation[rows] for _, _, rotation in poses]),
            spins=np.array([spin[rows] for spin, _ in motions] + [still]),
            falling=np.array([fall[rows] for _, fall in motions] + [still[:, 0] > 0]),
            contacts=tuple(self.events.by_world[world]),
            settled=bool(settled),
        )
