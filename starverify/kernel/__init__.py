"""The typed face of the compiled inner loops."""
