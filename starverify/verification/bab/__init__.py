"""The default method: branch and bound over stars, taking turns with a falsifier."""
