"""Defines the commands that take a shot."""

import argparse
from pathlib import Path

from ..example import EXAMPLE_SHOT
from . import NewCommand
from .deferral import import_trimesh_alone


def add(new: NewCommand) -> None:
    cure = "lower the shot's video.width, video.height or video.frames, use a smaller photo"
    for name, summary in (
        ("run", "write a shot's motion videos, draft, tracks, rollout, 3D scene and report"),
        ("simulate", "write only a shot's rollout, 3D scene and report"),
        ("example", "run the shot that comes with the package"),
    ):
        command = new(name, summary)
        if name != "example":
            command.add_argument("shot", type=Path, help="a shot file or an authors' scene folder")
        command.add_argument("-o", "--output", type=Path, required=True, metavar="DIR")
        command.add_argument(
            "--simulator",
            default="contact",
            help="'contact', 'paper' (the paper's network), 'teacher' (Rapier) or a weights file",
        )
        command.add_argument("--no-sleep", action="store_true", help="also step what is at rest")
        command.set_defaults(action=_run, videos=name != "simulate", to_save_memory=cure)

    summary = "save a shot's 3D scene, for other shots and for ComfyUI"
    command = new("lift", summary)
    command.add_argument("shot", type=Path, help="a shot file")
    command.add_argument("-o", "--output", type=Path, required=True, metavar="FILE.vimf")
    command.set_defaults(action=_lift, to_save_memory="use a smaller photo or smaller meshes")


def _run(options: argparse.Namespace) -> None:
    from ..pipeline import run_shot
    from ..simulate.simulators import load_simulator

    import_trimesh_alone()
    simulator = load_simulator(options.simulator, sleep=not options.no_sleep)
    shot = getattr(options, "shot", EXAMPLE_SHOT)
    for note in run_shot(shot, options.output, options.videos, simulator):
        print(note)
    print(f"Wrote {options.output}")


def _lift(options: argparse.Namespace) -> None:
    from ..pipeline import save_lift

    import_trimesh_alone()
    print(*save_lift(options.shot, options.output), f"Wrote {options.output}", sep="\n")
