"""Simplifications of a problem that keep every counterexample, made before the search."""
