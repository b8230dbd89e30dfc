"""Closed loops, from a problem file to a result and the panels of its plot."""
