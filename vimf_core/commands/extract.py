"""Defines the command that reads motion from real clips."""

import argparse
from pathlib import Path

from . import NewCommand, say


def add(new: NewCommand) -> None:
    command = new("extract", "write both motion videos of a real clip, or of a folder of them")
    command.add_argument("video", type=Path, help="a clip, or a folder of clips to train on")
    command.add_argument("-o", "--output", type=Path, required=True, metavar="DIR")
    given = command.add_mutually_exclusive_group()
    given.add_argument(
        "--depth",
        type=Path,
        metavar="PATH",
        help="the depth of every frame: .npy, .npz, a folder of PNG or a grey video",
    )
    given.add_argument(
        "--tracks",
        type=Path,
        metavar="PATH",
        help="what SpatialTrackerV2 saved for the clip, in place of optical flow",
    )
    for side in ("--width", "--height"):
        command.add_argument(
            side, type=int, default=0, help="by default the clip's, up to the area of 1280x704"
        )
    command.add_argument("--frames", type=int, default=0, help="the most to take; by default 121")
    command.add_argument("--fps", type=float, default=0, help="by default the clip's, up to 30")
    command.add_argument("--start", type=float, default=0, metavar="SECONDS", help="where to begin")
    command.set_defaults(action=_extract, to_save_memory="lower --width, --height or --frames")


def _extract(options: argparse.Namespace) -> None:
    from ..export.extracted import Job, extract_clip, extract_folder
    from ..export.folder_lock import locked_folder
    from ..motion.extract.footage import Framing

    framing = Framing(options.width, options.height, options.frames, options.fps, options.start)
    job = Job(options.video, framing, options.depth, options.tracks)
    if options.video.is_dir():
        with locked_folder(options.output):
            extract_folder(job, options.output, say)
    else:
        for note in extract_clip(job, options.output):
            print(note)
    print(f"Wrote {options.output}")
