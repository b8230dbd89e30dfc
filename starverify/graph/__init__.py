"""Networks, activations and properties, apart from any file format."""
