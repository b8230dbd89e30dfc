"""Closed-loop problem files, which docs/closed-loops.md specifies."""
