"""The bytes of a user's file."""

import gzip
import io
import zlib
from pathlib import Path

from starverify.errors import InputError

# Once this much of a gzip file is unpacked, its full size is checked before more is stored.
_SIZE_CHECK_AT = 2**26
_CHUNK = 2**22


def read_bytes(path: str | Path, limit: int) -> bytes:
    """The file's content, unpacked if its name ends in `.gz`. At most `limit` bytes are taken."""
    is_packed = Path(path).suffix.lower() == ".gz"
    verb = "unpacks to" if is_packed else "holds"
    too_large = InputError.in_file(path, f"{verb} more than the limit of {limit:,} bytes")
    content = io.BytesIO()
    try:
        if Path(path).stat().st_size > limit:
            raise too_large
        with (gzip.open if is_packed else open)(path, "rb") as file:
            while chunk := file.read(_CHUNK):
                content.write(chunk)
                if content.tell() > limit:
                    raise too_large
                if is_packed and content.tell() == _SIZE_CHECK_AT:
                    if file.seek(limit + 1) > limit:
                        raise too_large
                    file.seek(_SIZE_CHECK_AT)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError.in_file(path, "not a gzip file, or a damaged one") from None
    except OSError as error:
        raise InputError.in_file(path, f"cannot be read: {error.strerror}") from None
    except ValueError:  # a null character
        raise InputError.in_file(path, "cannot be the name of a file") from None
    return content.getvalue()


def format_suffix(path: str | Path) -> str:
    """The suffix that tells the format, in lower case: `.onnx` for `net.ONNX.gz`."""
    return Path(Path(path).name.lower().removesuffix(".gz")).suffix
