"""Holds the simulators: our impulse solver, the paper's network and the teacher engine."""
