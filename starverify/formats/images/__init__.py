"""Images and their labels, from NumPy, CSV and PNG files."""

from starverify.formats.images.reader import Images, read_images

__all__ = ["Images", "read_images"]
