"""A fast and sound CPU verifier for neural networks, built on star sets."""
