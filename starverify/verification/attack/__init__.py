"""Searches for counterexamples, which prove nothing when they fail."""
