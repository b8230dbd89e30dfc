"""Certified radii and certified shares for image classifiers."""
