"""A fast and sound CPU verifier for neural networks, built on star sets."""

__version__ = "0.1.0"
