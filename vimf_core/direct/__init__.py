"""From intents to initial velocities."""
