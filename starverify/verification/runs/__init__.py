"""What it takes to prove a property for every run of a file, in its own float types."""
