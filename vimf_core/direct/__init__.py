"""Aims pushes, judges what they do, and tells it in a sentence."""
