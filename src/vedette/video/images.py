"""Still pictures, as RGB of shape (height, width, 3)."""

from io import BytesIO
from pathlib import Path

import cv2
import numpy as np
from av import VideoFrame
from PIL import Image, ImageOps

from vedette.core.errors import UsageError
from vedette.video.container import MAX_PIXELS
from vedette.video.picture import Picture, Pixels

FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "TIFF", "GIF", "AVIF")
MAX_SIDE = 16384


def read_image(source: Path | bytes) -> Pixels:
    """Upright, however the camera was held."""
    name = source if isinstance(source, Path) else "the picture"
    try:
        file = source if isinstance(source, Path) else BytesIO(source)
        with Image.open(file, formats=FORMATS) as image:
            if image.width * image.height > MAX_PIXELS or max(image.size) > MAX_SIDE:
                raise Image.DecompressionBombError
            return np.array(ImageOps.exif_transpose(image).convert("RGB"))
    except Image.DecompressionBombError as error:
        raise UsageError(
            f"{name} is past the limit of {MAX_PIXELS:,} pixels, or {MAX_SIDE:,} on a side"
        ) from error
    except (OSError, ValueError, SyntaxError, RuntimeError) as error:
        cause = getattr(error, "strerror", None) or "it is not a whole JPEG, PNG or WebP picture"
        raise UsageError(f"cannot read {name}: {cause}") from error


def to_jpeg(pixels: Pixels, quality: int = 85) -> bytes:
    bgr = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def as_picture(pixels: Pixels) -> Picture:
    return Picture(VideoFrame.from_ndarray(pixels, "rgb24"), 0.0, pixels.shape[1] / pixels.shape[0])
