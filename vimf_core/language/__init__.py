"""Holds the vision-language model's client, its prompts and its guesses."""
