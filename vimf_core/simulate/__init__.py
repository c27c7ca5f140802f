"""PGDS, the learned particle simulator, and the engine that teaches it."""
