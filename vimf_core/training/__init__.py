"""Makes training data, and trains the simulators and the video model."""
