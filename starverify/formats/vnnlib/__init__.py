"""Properties in VNN-LIB 1.0 and 2.0."""

from starverify.formats.vnnlib.reader import read_vnnlib

__all__ = ["read_vnnlib"]
