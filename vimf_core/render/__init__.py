"""Draws one frame: what is in front, textures, shadows, the clean plate and the passes."""
