"""Decides what each object stands on, and so how far away it is."""
