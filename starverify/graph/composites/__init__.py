"""Operators that a pass expands into linear operators and activations."""
