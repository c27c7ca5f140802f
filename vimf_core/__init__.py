"""Physically right motion from one photo. Imports nothing from ComfyUI."""
