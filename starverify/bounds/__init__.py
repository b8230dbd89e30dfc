"""Bounds on the neurons of a large network, by interval arithmetic and by alpha,beta-CROWN."""
