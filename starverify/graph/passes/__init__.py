"""Functions from a graph to a graph, and the last lowering to layers."""
