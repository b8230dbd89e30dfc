"""Questions whose answer is a pair of proved bounds, and questions about two runs."""
