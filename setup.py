"""Build the kernel. Everything else about the package is in pyproject.toml."""

import os
import sys
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

# Every module in a sub-package of the kernel is compiled, except its `__init__.py`.
MODULES = sorted(Path("starverify/kernel").glob("*/[!_]*.py"))

# Nothing here may reorder floating-point sums or tie the build to this machine's processor.
FLAGS = (
    []
    if sys.platform == "win32"
    else ["-O3", "-g0", "-fno-wrapv", "-fno-math-errno", "-Wno-attributes", "-Wno-unused-function"]
)

# Most indices are on raw pointers, which only AddressSanitizer can check. See `make test-checked`.
IS_CHECKED = bool(os.environ.get("STARVERIFY_CHECKED"))
if IS_CHECKED:
    FLAGS += ["-O1", "-g1", "-fsanitize=address"]

setup(
    ext_modules=cythonize(
        [
            Extension(".".join(path.with_suffix("").parts), [str(path)], extra_compile_args=FLAGS)
            for path in MODULES
        ],
        build_dir="build",
        compiler_directives={
            "auto_pickle": False,
            "boundscheck": IS_CHECKED,
            "cdivision": True,
            "infer_types": True,
            "initializedcheck": IS_CHECKED,
            "language_level": 3,
            "wraparound": False,
        },
    ),
    options={"build_ext": {"parallel": os.cpu_count()}},
)
