"""Relaxations of the activations, and CROWN."""
