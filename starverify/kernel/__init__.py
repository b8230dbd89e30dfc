"""The typed face of the compiled inner loops."""

from importlib.machinery import ExtensionFileLoader
from importlib.util import find_spec

from starverify.errors import InternalError

_simplex = find_spec("starverify.kernel.compiled.simplex")
if _simplex is None or not isinstance(_simplex.loader, ExtensionFileLoader):
    raise InternalError("the kernel is not compiled; install the package with `pip install .`")
