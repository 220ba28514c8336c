"""One decoded frame, upright and in its true shape. Only the pixels asked for are converted."""

from functools import cached_property
from typing import Any

import cv2
import numpy as np
from av import VideoFrame
from numpy.typing import NDArray

from vedette.core.boxes import WHOLE_PICTURE, Box
from vedette.core.zones import Polygon, mask_of

Pixels = NDArray[np.uint8]

GREY_PIXELS = 320 * 180
FULL_RANGE = 2
BT_709 = 1


class Picture:
    """A frame and its time. `aspect` is the shown width over height, before any rotation."""

    def __init__(
        self, frame: VideoFrame, time_s: float, aspect: float, blackout: tuple[Polygon, ...] = ()
    ) -> None:
        self._blackout = blackout
        self.time_s = time_s
        self._frame = frame
        self._stored_aspect = aspect

    @cached_property
    def _quarter_turns(self) -> int:
        return round(self._frame.rotation / 90) % 4

    @property
    def is_keyframe(self) -> bool:
        return bool(self._frame.key_frame)

    @property
    def aspect(self) -> float:
        """Width over height, as a viewer sees it."""
        return 1 / self._stored_aspect if self._quarter_turns % 2 else self._stored_aspect

    @property
    def shorter_side_pixels(self) -> int:
        """As shown, so that squeezed footage counts as its true size."""
        return round(self._frame.height * min(1.0, self._stored_aspect))

    @property
    def stored_size(self) -> tuple[int, int]:
        """Upright width and height."""
        width, height = self._frame.width, self._frame.height
        return (height, width) if self._quarter_turns % 2 else (width, height)

    @cached_property
    def grey(self) -> Pixels:
        return self.grey_copy(GREY_PIXELS)

    def grey_copy(self, pixels: int) -> Pixels:
        """With about that many pixels. Its size depends on the picture's shape alone."""
        height = max(16, round((pixels / self.aspect) ** 0.5))
        return resize(self._planes[0], max(16, round(pixels / height)), height)

    def grey_crop(self, box: Box, width: int, height: int) -> Pixels:
        return resize(cut_box(self._planes[0], box), width, height)

    def crop(self, box: Box, width: int, height: int) -> Pixels:
        """The part inside `box`, as RGB of shape (height, width, 3)."""
        planes = [resize(cut_box(plane, box), width, height) for plane in self._planes]
        return np.asarray(cv2.transform(cv2.merge(planes), self._yuv_to_rgb()))

    def as_frame(self, width: int, height: int) -> VideoFrame:
        return VideoFrame.from_ndarray(self.crop(WHOLE_PICTURE, width, height), "rgb24")

    @cached_property
    def _yuv(self) -> VideoFrame:
        if self._frame.format.name in ("yuv420p", "yuvj420p", "yuvj422p", "yuv422p"):
            return self._frame
        return self._frame.reformat(
            format="yuv420p", dst_colorspace="ITU601", dst_color_range="MPEG"
        )

    @cached_property
    def _planes(self) -> list[Pixels]:
        planes = []
        for plane in self._yuv.planes:
            rows = np.asarray(plane, np.uint8).reshape(-1, plane.line_size)
            # One field of an interlaced frame shows one instant, without combing.
            rows = rows[: plane.height : 2 if self._frame.interlaced_frame else 1, : plane.width]
            planes.append(np.rot90(rows, self._quarter_turns))
        if not self._blackout:
            return planes
        return [
            np.where(mask_of(self._blackout, *plane.shape), np.uint8(black), plane)
            for plane, black in zip(planes, (0, 128, 128), strict=True)
        ]

    def _yuv_to_rgb(self) -> NDArray[np.float64]:
        red, blue = (0.2126, 0.0722) if self._yuv.colorspace == BT_709 else (0.299, 0.114)
        green = 1 - red - blue
        matrix = np.array(
            [
                [1, 0, 2 * (1 - red)],
                [1, -2 * blue * (1 - blue) / green, -2 * red * (1 - red) / green],
                [1, 2 * (1 - blue), 0],
            ]
        )
        black = 0
        if self._yuv.color_range != FULL_RANGE and "yuvj" not in self._yuv.format.name:
            matrix *= [255 / 219, 255 / 224, 255 / 224]
            black = 16
        return np.column_stack([matrix, -matrix @ [black, 128, 128]])


def cut_box(plane: NDArray[Any], box: Box) -> NDArray[Any]:
    height, width = plane.shape
    left, top = min(round(box.left * width), width - 1), min(round(box.top * height), height - 1)
    right, bottom = round(box.right * width), round(box.bottom * height)
    return plane[top : max(bottom, top + 1), left : max(right, left + 1)]


def resize(pixels: Pixels, width: int, height: int) -> Pixels:
    """Resize without aliasing."""
    # Halving has a fast path in OpenCV; area averaging by any other factor is ten times slower.
    while pixels.shape[1] >= 2 * width and pixels.shape[0] >= 2 * height:
        half = (pixels.shape[1] // 2, pixels.shape[0] // 2)
        even = pixels[: 2 * half[1], : 2 * half[0]]
        pixels = np.asarray(cv2.resize(even, half, interpolation=cv2.INTER_AREA))
    return np.asarray(cv2.resize(pixels, (width, height), interpolation=cv2.INTER_LINEAR))
