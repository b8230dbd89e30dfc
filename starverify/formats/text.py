"""The text of a user's file."""

from pathlib import Path

from starverify.errors import InputError
from starverify.formats.files import read_bytes

_NOT_TEXT = "not UTF-8 text; save it in UTF-8"
_MOST_LINES = _MOST_COLUMNS = 1_000_000


def read_text(path: str | Path, limit: int) -> str:
    return decode_text(read_bytes(path, limit), path)


def read_commented_text(path: str | Path, limit: int) -> str:
    """For a format that is ASCII but for its comments, which may be in any 8-bit encoding.

    A byte that is not UTF-8 becomes U+FFFD, which the format's parser refuses outside a comment.
    """
    return decode_text(read_bytes(path, limit), path, errors="replace")


def read_table_text(path: str | Path, limit: int) -> str:
    """Parsed rows and cells take far more memory than their text, so their number is limited."""
    text = read_text(path, limit)
    if text.count("\n") > _MOST_LINES:
        raise InputError.in_file(path, f"has more than the limit of {_MOST_LINES:,} lines")
    for number, line in enumerate(text.split("\n"), start=1):
        if len(line) > _MOST_COLUMNS and max(map(line.count, ",;\t ")) > _MOST_COLUMNS:
            message = f"has more than the limit of {_MOST_COLUMNS:,} columns"
            raise InputError.in_file(path, message, number)
    return text


def decode_text(content: bytes, path: str | Path, errors: str = "strict") -> str:
    """UTF-8, without a byte-order mark and with lines that end in LF."""
    try:
        text = content.decode("utf-8-sig", errors)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError.in_file(path, _NOT_TEXT, line) from None
    if "\0" in text:
        raise InputError.in_file(path, _NOT_TEXT)
    return text.replace("\r\n", "\n").replace("\r", "\n")
