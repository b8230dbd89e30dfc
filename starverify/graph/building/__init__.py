"""Building a graph from tensor arithmetic, as the readers do."""
