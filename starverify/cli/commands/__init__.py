"""A module for each command, which defines a click command of the same name."""
