"""Search for a proof that the checker accepts. Nothing here is trusted."""
