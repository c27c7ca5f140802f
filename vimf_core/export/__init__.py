"""The files that a run writes: videos, glTF, arrays and the report."""
