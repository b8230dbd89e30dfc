"""The reachability methods of the paper."""
