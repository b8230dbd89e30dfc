"""Work on many instances at once."""
