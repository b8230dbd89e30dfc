"""Images and their labels, from NumPy, CSV and PNG files."""

from starverify.formats.images.reader import ARRAY_NAME, Images, images_from, read_images

__all__ = ["ARRAY_NAME", "Images", "images_from", "read_images"]
