"""Write a proof's file, and name one in a folder. docs/proof-format.md has the format."""

import hashlib
import json
import re
import shutil
from collections.abc import Mapping
from pathlib import Path, PurePath
from tempfile import TemporaryFile

from starverify.formats.output_files import PROOF, failures_named, replacing
from starverify_checker.errors import BadInputError, InvalidProofError
from starverify_checker.proof_file import MAGIC, VERSION, read_header

_LONGEST_STEM = 100


class ProofDraft:
    """The steps wait in a file with no name, so that not even a kill leaves part of a proof."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with failures_named(path):
            self._steps = TemporaryFile(dir=path.resolve().parent)  # noqa: SIM115

    def add(self, blocks: bytes) -> None:
        with failures_named(self._path):
            self._steps.write(blocks)

    def finish(self, header: Mapping[str, object]) -> None:
        with replacing(self._path, PROOF) as file:
            file.write(MAGIC + VERSION + json.dumps(header).encode() + b"\n")
            self._steps.seek(0)
            shutil.copyfileobj(self._steps, file)
            file.write(bytes(4))

    def close(self) -> None:
        self._steps.raw.close()


def header_of(path: Path) -> Mapping[str, object]:
    """What the file claims, or nothing if it is no proof."""
    try:
        with path.open("rb") as file:
            return read_header(file)
    except (OSError, BadInputError, InvalidProofError):
        return {}


def proof_name(network: str, property: str) -> str:
    """From the names as a list gives them. The hash tells apart equal names in other folders."""
    names = (PurePath(name).name.removesuffix(".gz") for name in (network, property))
    stems = (re.sub(r"[^\w.-]", "_", PurePath(name).stem, flags=re.ASCII) for name in names)
    digest = hashlib.sha256(json.dumps([network, property]).encode()).hexdigest()
    return (
        "--".join([*(stem[:_LONGEST_STEM].lstrip(".-") for stem in stems), digest[:8]]) + ".proof"
    )
