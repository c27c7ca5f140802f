"""Training data and the trainer of the contact network."""
