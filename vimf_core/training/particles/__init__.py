"""Trains the paper's network on generated scenes, with particles on the bodies' surfaces."""
