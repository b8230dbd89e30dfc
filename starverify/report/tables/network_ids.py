"""Short names that tell networks apart."""

import re
from collections.abc import Sequence
from pathlib import PurePath

# Punctuation between two words, other than a decimal point.
_SEPARATOR = re.compile(r"(?<=[^\W_])(?!(?<=\d)\.\d)([\W_]+)(?=[^\W_])")


def network_ids(paths: Sequence[str]) -> list[str]:
    """Drop the words with which all the file names start or end. Distinct paths stay distinct."""
    if len(set(paths)) == 1:
        return [PurePath(path).stem for path in paths]
    names = [PurePath(path).name for path in paths]
    if len(set(names)) < len(set(paths)):
        names = list(paths)
    # Words and separators alternate, so a word goes together with the separator beside it.
    pieces = [_SEPARATOR.split(name) for name in names]
    for end in (slice(-2, None), slice(2)):
        while all(len(name) > 2 and name[end] == pieces[0][end] for name in pieces):
            for name in pieces:
                del name[end]
    return ["".join(name) for name in pieces]
