"""Executors, which run a search without knowing what it searches."""
