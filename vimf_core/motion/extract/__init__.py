"""Both motion streams from a real clip."""
