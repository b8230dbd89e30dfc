"""Reachable sets and counter-input sets."""
