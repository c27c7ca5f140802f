"""Rolls a scene out with the contact network, once or in many variants."""

from collections.abc import Sequence

from ..common import Array, Progress, no_progress
from ..lazy_imports import warp
from ..scene.rollout import Rollout
from ..scene.scene import Scene
from .launch import Decided, Launch, due_twists, in_order
from .network import ContactNetwork
from .recorder import Recorder
from .rehearsal import Rehearsal
from .system import State, System
from .weights_file import shipped_network
from .world import MAX_WORK, World

DECISION_STEPS = 8
"""A trial is asked whether it may stop after about this many steps of each body."""


def roll_out(
    scene: Scene,
    variants: Sequence[Sequence[Launch]],
    seconds: float,
    progress: Progress = no_progress,
    network: ContactNetwork | None = None,
    sleep: bool = True,
    starts: tuple[Array, Array, Array] | None = None,
    decided: Decided | None = None,
    rehearsal: Rehearsal | None = None,
) -> list[Rollout]:
    """Returns one rollout for each list of launches, until all is still or `seconds` have passed.

    Args:
        sleep: bodies that rest cost nothing, and stay exactly still, until they are touched.
        starts: positions [W,K,3], rotations [W,K,3,3] and twists [W,K,6] in place of the scene's.
        decided: is asked from a variant's last launch on.
        rehearsal: is shared by calls that differ only in `variants`, `seconds` and `decided`.
    """

    def new_world() -> World:
        return World(System(scene), network or shipped_network(), sleep, progress)

    world = rehearsal.world(new_world) if rehearsal else new_world()
    system = world.system
    state = State.from_bodies(system, *starts) if starts else State.at_start(system)

    def variant(index: int) -> Rollout:
        world.reset(*state.copy_number(index if starts else 0, system), ~(system.resting & sleep))
        return run(
            world,
            variants[index],
            seconds,
            lambda share: progress((index + share) / len(variants)),
            decided,
            rehearsal,
        )

    return [world.with_room(variant, index) for index in range(len(variants))]


def run(
    world: World,
    launches: Sequence[Launch],
    seconds: float,
    progress: Progress = no_progress,
    decided: Decided | None = None,
    rehearsal: Rehearsal | None = None,
) -> Rollout:
    """Simulates a world that has just been reset."""
    launches = in_order(launches)
    driven = {(each.body, each.time) for each in launches if each.driven}
    done, recorder = (rehearsal and rehearsal.resume(launches, seconds)) or (0, Recorder(world))
    waiting, step, count = launches[done:], world.step, len(world.system.scene.bodies)
    resumed_at = float(step["now"])
    while True:
        if rehearsal and waiting and resumed_at < step["now"] == waiting[-1].time:
            rehearsal.save(launches[: -len(waiting)], world, recorder)
        due = waiting[0].time if waiting else None
        for body, twist in due_twists(waiting, step["now"]).items():
            world.run("launch", body, warp.spatial_vectord(*twist), (body, due) in driven)
        until = min(waiting[0].time, seconds) if waiting else seconds
        may_stop = None if waiting else decided
        world.run("advance", until, min(DECISION_STEPS * count, MAX_WORK) if may_stop else MAX_WORK)
        recorder.collect()
        if step["finished"] and waiting:
            step["now"] = until
        if step["finished"] and until == seconds:
            break
        if may_stop and may_stop(step["now"][None], world["bodies"]["rotation"][None, :count])[0]:
            break
        progress(step["now"] / seconds)
    return recorder.rollout(settled=bool(step["now"] < seconds - 1e-9))
