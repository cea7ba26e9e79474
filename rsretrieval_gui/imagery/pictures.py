"""Plain 8-bit pictures through Pillow, which opens a small file several times faster than GDAL."""

from pathlib import Path

import numpy as np
from PIL import Image, UnidentifiedImageError

from rsretrieval_gui.core.arrays import Pixels
from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.imagery.raster import Shape
from rsretrieval_gui.imagery.resample import BICUBIC, resize

FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF")
SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".bmp", ".gif")


def as_image(pixels: Pixels) -> Image.Image:
    """RGBA, transparent where there is no data."""
    planes = *pixels.rgb, pixels.valid * np.uint8(255)
    return Image.merge("RGBA", [Image.fromarray(plane) for plane in planes])


def read_picture(path: str | Path, shape: Shape | None = None) -> Pixels | None:
    """A whole picture, resized to `shape`; None where the file is one for GDAL."""
    try:
        with Image.open(path, formats=FORMATS) as image:
            # Pillow would silently drop the low byte of a 16-bit colour PNG.
            if any(";16B" in str(tile.args) for tile in image.tile):
                return None
            if image.has_transparency_data:
                bands = np.asarray(image.convert("RGBA")).transpose(2, 0, 1)
                valid = bands[3] > 0
                pixels = Pixels(np.ascontiguousarray(bands[:3] * valid), valid)
                return resize(pixels, shape, BICUBIC) if shape else pixels
            colour = image if image.mode == "RGB" else image.convert("RGB")
            if shape:
                colour = colour.resize((shape[1], shape[0]), Image.Resampling.BICUBIC)
            planes = bytearray().join(colour.tobytes("raw", band) for band in "RGB")
            rgb = np.frombuffer(planes, np.uint8).reshape(3, colour.height, colour.width)
            return Pixels(rgb, np.ones(rgb.shape[1:], bool))
    except (UnidentifiedImageError, Image.DecompressionBombError):
        return None
    except (OSError, SyntaxError, ValueError) as error:
        cause = getattr(error, "strerror", None) or f"it is damaged or cut short ({error})"
        raise RetrievalError(f"Could not read {path}: {cause}.") from error
