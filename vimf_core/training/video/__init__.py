"""Trains the video model: makes its clips, encodes its data and fine-tunes it."""
