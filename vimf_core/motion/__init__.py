"""From a rollout to the two motion videos and the draft."""
