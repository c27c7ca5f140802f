"""Wan2.2 with 144 input channels."""
