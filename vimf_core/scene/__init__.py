"""Cameras, bodies, scenes, rollouts and clips, and their files."""
