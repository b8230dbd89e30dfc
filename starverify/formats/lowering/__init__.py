"""Turning tensor arithmetic into layers, with an account of its rounding. Readers build on it."""
