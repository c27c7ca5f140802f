"""Gives each object a solid shape that fits its outline and its depth."""
