"""Cameras, shapes, distance fields, rays and meshing, which know nothing of a scene."""
