"""Defines bodies, scenes, rollouts and clips, the settings that describe them, and their files."""
