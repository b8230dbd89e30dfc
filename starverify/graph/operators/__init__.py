"""The operators of a graph. Each is one class that holds all its rules."""
