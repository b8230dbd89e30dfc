"""The compiled inner loops, in Cython's pure-Python syntax with the C types in `.pxd` files.

Every module of a sub-package is compiled, except its `__init__.py`. That is the typed interface,
and the only part that the rest of starverify imports.
"""

from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

from starverify.errors import InternalError

if not any(Path(__path__[0], "lp", f"simplex{end}").exists() for end in EXTENSION_SUFFIXES):
    raise InternalError("the kernel is not compiled; install the package with `pip install .`")
