"""Scores a video model on the paper's scenarios, through a running ComfyUI."""
