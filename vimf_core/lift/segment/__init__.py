"""Turns clicks and boxes on a photo into masks, with SAM 2.1."""
