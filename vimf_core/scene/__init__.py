"""Bodies, scenes, their motion and clips; the settings that describe them, and their files."""
