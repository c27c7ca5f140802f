"""Our own example picture and its shot. `python -m vimf_core.example.studio` renders it."""

from pathlib import Path

EXAMPLE_SHOT = Path(__file__).parent / "shot.json"
