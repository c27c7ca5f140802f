"""Compares a generated video with its simulation, and puts the photo's detail back on it."""
