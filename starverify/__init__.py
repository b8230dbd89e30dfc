"""A fast and sound CPU verifier for neural networks, built on star sets.

docs/api.md describes the names that are exported here. The modules inside are not public.
"""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from starverify.api import *  # noqa: F403

__version__ = "0.1.0"

if not TYPE_CHECKING:
    # The command line imports this package before it knows whether it will need numpy.
    def __getattr__(name: str) -> object:
        if name == "__all__" or not (name.startswith("_") or find_spec(f"{__name__}.{name}")):
            api = import_module(f"{__name__}.api")
            if name in ("__all__", *api.__all__):
                return getattr(api, name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__getattr__("__all__"), "__version__"]
