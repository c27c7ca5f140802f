"""Holds the example pictures and their shots. `python -m vimf_core.example.studio` renders them."""

from pathlib import Path

EXAMPLE_SHOT = Path(__file__).parent / "shot.json"
