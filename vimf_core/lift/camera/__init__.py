"""Finds the camera from one photo. Each cue rates the same grid of lenses and pitches."""
