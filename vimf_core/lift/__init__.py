"""Lifts a photo and its masks to bodies on a ground plane."""
