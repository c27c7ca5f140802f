"""The simulator."""

import json

from comfy_api.latest import io

from ..vimf_core.common import InputError
from ..vimf_core.direct.direct import direct
from ..vimf_core.direct.report import take_report
from ..vimf_core.scene.scene import Scene
from ..vimf_core.scene.spec import MAX_SECONDS, Push, TakeSpec, checked
from .sockets import CATEGORY, PushesType, RolloutType, SceneType, progress_bar


class PGDSRollout(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="PGDSRollout",
            display_name="PGDS Rollout",
            category=CATEGORY,
            search_aliases=["simulate", "physics", "rigid body"],
            description="Simulates the scene with the learned contact network.",
            inputs=[
                SceneType.Input("scene", tooltip="From Lift 3D."),
                PushesType.Input(
                    "pushes", optional=True, tooltip="Without any, only airborne objects move."
                ),
                io.Float.Input(
                    "seconds",
                    default=5,
                    min=0.1,
                    max=MAX_SECONDS,
                    step=0.1,
                    tooltip="Simulated time. It ends sooner if everything comes to rest.",
                ),
                io.Float.Input(
                    "variation",
                    default=0,
                    min=0,
                    max=1,
                    step=0.05,
                    tooltip="How far the seed may change each push's speed and heading.",
                ),
                io.Int.Input(
                    "seed",
                    default=0,
                    min=0,
                    max=2**53,
                    control_after_generate=io.ControlAfterGenerate.fixed,
                    tooltip="Chooses the take, when variation is above 0.",
                ),
            ],
            outputs=[
                RolloutType.Output("rollout", tooltip="The motion, for the Clip node."),
                io.String.Output(
                    "report",
                    tooltip="JSON: what was assumed, the pushes as resolved, the contacts.",
                ),
            ],
        )

    @classmethod
    def execute(
        cls,
        scene: Scene,
        seconds: float,
        variation: float,
        seed: int,
        pushes: tuple[Push, ...] = (),
    ) -> io.NodeOutput:
        settings = {"pushes": pushes, "variation": variation, "seed": seed}
        if not 0 < seconds <= MAX_SECONDS:
            raise InputError(f"PGDS Rollout: 'seconds' must be above 0 and at most {MAX_SECONDS}.")
        take = direct(scene, checked(TakeSpec, settings, "PGDS Rollout"), seconds, progress_bar())
        return io.NodeOutput(take.rollout, json.dumps(take_report(take), indent=2))
