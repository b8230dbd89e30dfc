"""The file format of saved sets."""
