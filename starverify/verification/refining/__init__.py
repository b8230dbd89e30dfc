"""Bounds on a number, such as a range or a probability, that tighten as the input box is split."""
