"""The search in exact arithmetic, which decides what rounding has left in doubt."""
