"""Lists of instances, verified side by side."""
