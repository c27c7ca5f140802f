"""Defines the node that simulates a scene under its pushes."""

import json
from pathlib import Path

import comfy.model_management
import folder_paths
from comfy_api.latest import io

from ..vimf_core.common import InputError
from ..vimf_core.direct.direct import USUAL_SECONDS, direct
from ..vimf_core.direct.photo_paths import photo_paths
from ..vimf_core.export.report import take_report
from ..vimf_core.scene.scene import Scene
from ..vimf_core.scene.spec import MAX_SECONDS, Push, TakeSpec, checked
from ..vimf_core.simulate.simulators import CONTACT, built_in_simulators, load_simulator
from ..vimf_core.simulate.weights_file import WEIGHT_FILES
from .direct import check_objects
from .notes import notes_ui
from .sockets import Category, PushesType, RolloutType, SceneType, progress_bar
from .wording import reworded, reworded_errors

folder_paths.add_model_folder_path("pgds", str(Path(folder_paths.models_dir) / "pgds"))


def _weight_files() -> list[str]:
    names = folder_paths.get_filename_list("pgds")
    return [name for name in names if name.lower().endswith(WEIGHT_FILES)]


class PGDSRollout(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="PGDSRollout",
            display_name="PGDS Rollout",
            category=Category.DIRECTION,
            search_aliases=["simulate", "physics", "rigid body"],
            description="Simulates the scene as rigid bodies, and aims the pushes.",
            inputs=[
                SceneType.Input("scene", tooltip="From Lift 3D."),
                PushesType.Input(
                    "pushes", optional=True, tooltip="Without any, only airborne objects move."
                ),
                io.Float.Input(
                    "seconds",
                    default=0,
                    min=0,
                    max=MAX_SECONDS,
                    step=0.1,
                    tooltip=f"The most simulated time. 0 takes {USUAL_SECONDS:g} seconds, or as "
                    "long as the pushes need. It ends sooner if everything comes to rest.",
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
                io.Combo.Input(
                    "simulator",
                    options=[*built_in_simulators(), *_weight_files()],
                    optional=True,
                    tooltip="'contact' is the default. 'paper' is the paper's network, which is "
                    "slow and less exact. 'teacher' is the Rapier engine, if "
                    "it is installed. The rest are files in models/pgds, such as the authors'.",
                ),
            ],
            outputs=[
                RolloutType.Output("rollout", tooltip="The motion, for the Clip node."),
                io.String.Output(
                    "report",
                    tooltip="JSON: what was assumed, the pushes as resolved, the contacts.",
                ),
                io.String.Output(
                    "what_happens",
                    tooltip="The events of the whole rollout. For a video prompt, use the Clip "
                    "node's, which tells what the clip shows.",
                ),
            ],
            has_intermediate_output=True,
        )

    @classmethod
    def execute(
        cls,
        scene: Scene,
        seconds: float,
        variation: float,
        seed: int,
        pushes: tuple[Push, ...] = (),
        simulator: str = CONTACT,
    ) -> io.NodeOutput:
        settings = {"pushes": pushes, "variation": variation, "seed": seed}
        if not 0 <= seconds <= MAX_SECONDS:
            raise InputError(f"PGDS Rollout: 'seconds' must be from 0 to {MAX_SECONDS:g}.")
        if simulator in _weight_files():
            simulator = folder_paths.get_full_path_or_raise("pgds", simulator)
        elif simulator not in built_in_simulators():
            raise InputError(f"There is no simulator {simulator!r}; put its file in models/pgds.")
        chosen = load_simulator(simulator, str(comfy.model_management.get_torch_device()))
        spec = checked(TakeSpec, settings, "PGDS Rollout")
        with reworded_errors("PGDS Rollout"):
            check_objects(pushes, scene)
            duration = seconds or USUAL_SECONDS
            take = direct(scene, spec, duration, progress_bar(), chosen, not seconds)
        found = take_report(take)
        notes = found["notes"][len(take.rollout.scene.notes) :]
        report = json.dumps(found, indent=2)
        shown = {"report": [report], "paths": photo_paths(take.rollout)}
        shown |= notes_ui(reworded(note, "PGDS Rollout") for note in notes)
        return io.NodeOutput(take.rollout, report, found["what_happens"], ui=shown)


NODES: list[type[io.ComfyNode]] = [PGDSRollout]
