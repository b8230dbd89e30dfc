"""Where and with what a command ran, and how to type it again."""

import os
import platform
import re
import shlex
from contextlib import suppress
from importlib import metadata
from pathlib import Path

import psutil

from starverify import __version__
from starverify.parallel.resources import usable_cores

# Those that a verdict depends on.
_LIBRARIES = "numpy", "onnx", "onnxruntime", "scipy", "highspy", "mpmath"


def versions() -> dict[str, str]:
    found = {"starverify": __version__, "Python": platform.python_version()}
    for name in _LIBRARIES:
        # It may be installed under another name, such as onnxruntime-gpu.
        found[name] = "of an unknown version"
        with suppress(metadata.PackageNotFoundError):
            found[name] = metadata.version(name)
    return found


def machine() -> str:
    cores, memory = usable_cores(), psutil.virtual_memory().total / 2**30
    parts = [_processor(), f"{cores} core{'s' * (cores > 1)}", f"{memory:.0f} GiB"]
    return f"{platform.node()}: {', '.join(filter(None, parts))}; {platform.platform()}"


def _processor() -> str:
    with suppress(OSError):
        facts = Path("/proc/cpuinfo").read_text(errors="replace")
        if name := re.search(r"^model name\s*: (.+)", facts, re.MULTILINE):
            return name[1]
    return platform.machine()


def shell_word(word: str) -> str:
    """A character that a page cannot show is given by its bytes, in the quotes of bash and zsh."""
    if word.isprintable():
        return shlex.quote(word)

    def spelled(character: str) -> str:
        if character.isprintable() and character not in "\\'":
            return character
        return "".join(f"\\x{byte:02x}" for byte in os.fsencode(character))

    return f"$'{''.join(map(spelled, word))}'"
