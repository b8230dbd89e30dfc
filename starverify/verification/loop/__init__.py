"""Verify a controller together with its plant, by flowpipes of zonotopes."""
