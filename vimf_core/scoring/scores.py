"""Runs the seven scenarios at each guidance level, and writes the table and the contact sheets."""

import json
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ..common import InputError
from ..example.scenarios import SCENARIOS
from ..scene.files import replacing
from .graphs import CHECK, OVERLAY, for_scenario, read_workflow
from .server import Server

SHEET_FRAMES, FRAME_WIDTH, CAPTION_HEIGHT = 6, 320, 24
"""A contact sheet has a row of so many frames for each level, of these sizes in pixels."""

Run = dict[str, Any]
"""The check's report on one video, with its `scenario`, `hold_level` and `seconds`."""


def score_model(
    workflow: Path, folder: Path, url: str, levels: Sequence[float], say: Callable[[str], None]
) -> str:
    """Returns the table. The files are renewed after every video, so a stopped run keeps those."""
    if not all(0 <= level <= 1 for level in levels):
        raise InputError("Each of --levels must lie from 0 to 1, where 0 is the guide's default.")
    if folder.exists() and any(folder.iterdir()):
        raise InputError(f"{folder} is not empty; choose a new folder for the scores.")
    server, graph, levels = Server(url), read_workflow(workflow), list(dict.fromkeys(levels))
    runs: list[Run] = []
    for scenario in SCENARIOS:
        rows = []
        for level in levels:
            start = time.monotonic()
            shown = server.run(for_scenario(graph, scenario, level))
            seconds = round(time.monotonic() - start, 1)
            own = {"scenario": scenario, "hold_level": level, "seconds": seconds}
            runs.append(own | json.loads(shown[CHECK]["report"][0]))
            say(caption := f"{scenario}, {_level_name(level)}: {_verdict(runs[-1])}")
            rows.append(_row(server, shown[OVERLAY]["images"], caption))
            folder.mkdir(parents=True, exist_ok=True)
            with replacing(
                folder / f"{scenario.replace(' + ', '_').replace(' ', '_')}.jpg"
            ) as path:
                Image.fromarray(np.vstack([np.asarray(row) for row in rows])).save(path, quality=90)
            texts = {"scores.json": json.dumps(runs, indent=2), "scores.md": _table(runs, levels)}
            for name, text in texts.items():
                with replacing(folder / name) as path:
                    path.write_text(text + "\n", "utf-8")
    return _table(runs, levels)


def _level_name(level: float) -> str:
    return f"hold level {level:g}" if level else "default levels"


def _verdict(run: Run) -> str:
    return f"{'followed' if run['followed'] else 'strayed'}, {run['error']:.2f}"


def _table(runs: list[Run], levels: Sequence[float]) -> str:
    """Returns Markdown, with each video's verdict and its error in object sizes."""
    cells = {(run["scenario"], run["hold_level"]): _verdict(run) for run in runs}
    rows = [["Scenario", *map(_level_name, levels)], ["---"] * (len(levels) + 1)]
    rows += [[name, *(cells.get((name, level), "") for level in levels)] for name in SCENARIOS]
    columns = ([run for run in runs if run["hold_level"] == level] for level in levels)
    rows.append(
        ["Followed", *(f"{sum(r['followed'] for r in own)} of {len(own)}" for own in columns)]
    )
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _row(server: Server, files: list[dict[str, str]], caption: str) -> Image.Image:
    chosen = np.linspace(0, len(files) - 1, SHEET_FRAMES).round().astype(int)
    frames = [server.picture(files[index]) for index in chosen]
    height = round(FRAME_WIDTH * frames[0].height / frames[0].width)
    row = Image.new("RGB", (SHEET_FRAMES * FRAME_WIDTH, CAPTION_HEIGHT + height))
    for place, frame in enumerate(frames):
        row.paste(frame.resize((FRAME_WIDTH, height)), (place * FRAME_WIDTH, CAPTION_HEIGHT))
    ImageDraw.Draw(row).text((6, 3), caption, "white", ImageFont.load_default(CAPTION_HEIGHT - 8))
    return row
