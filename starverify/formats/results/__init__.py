"""Lists of instances, and tables of verdicts."""
