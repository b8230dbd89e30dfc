"""PNG files, by Pillow, which is an extra."""

import io
import warnings
from pathlib import Path

import numpy as np

from starverify.errors import InputError
from starverify.formats.files import read_bytes
from starverify.formats.images.stored import MOST_BYTES, Stored


def read_png(path: Path, size: int) -> Stored:
    """Grey or red, green and blue, whichever gives `size` values without loss."""
    try:
        from PIL import Image
    except ImportError:
        message = "PNG files need Pillow, which is in the extra `plot`: run `pip install pillow`"
        raise InputError.in_file(path, message) from None
    content = io.BytesIO(read_bytes(path, MOST_BYTES))
    try:
        # A huge picture is refused below by its size, before it is unpacked.
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            picture = Image.open(content, formats=["PNG"])
        area = picture.width * picture.height
        if size not in (area, 3 * area):
            found = f"{picture.width}x{picture.height}"
            message = f"the image is {found} pixels, but the network takes {size} values"
            raise InputError.in_file(path, message)
        if picture.mode.startswith("I"):
            return Stored(np.asarray(picture), white=2**16 - 1)
        channels = np.asarray(picture.convert("RGBA"))
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError):
        raise InputError.in_file(path, "not a PNG file, or a damaged or huge one") from None
    colours, opacity = channels[..., :3], channels[..., 3]
    if opacity.min() < 255:
        raise InputError.in_file(path, "the image has transparent pixels; give it a background")
    if size == area and np.ptp(colours, axis=2).any():
        raise InputError.in_file(path, "the image is in colour, but the network takes a grey one")
    return Stored(colours[..., 0] if size == area else colours, white=255)
