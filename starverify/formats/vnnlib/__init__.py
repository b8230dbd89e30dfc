"""Properties in VNN-LIB 1.0 and 2.0."""

from starverify.formats.vnnlib.reader import UnboundedInputError, read_vnnlib

__all__ = ["UnboundedInputError", "read_vnnlib"]
