"""Extracts both motion streams from a real clip."""
