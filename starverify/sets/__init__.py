"""Boxes, zonotopes and stars, each of which accounts for its own rounding."""
