"""From a network and a property to a verdict."""
