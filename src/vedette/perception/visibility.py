"""Note where footage was read, but is too poor for finding nothing in it to mean much."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from vedette.core.spans import Gap
from vedette.perception.regions import Region
from vedette.perception.windows import Window
from vedette.video.picture import Picture

# Archives store these words. Each has the kinds that it hides, or None for all.
TOO_FEW_PICTURES = "there are fewer than 2 pictures a second"
TOO_DARK = "the picture is too dark, or blank"
TOO_SMALL = "what moves is too small"
HIDDEN_KINDS = {
    TOO_FEW_PICTURES: ("fall", "fight", "crash"),
    TOO_DARK: None,
    TOO_SMALL: ("fall", "fight", "person_down"),
}


@dataclass(frozen=True)
class VisibilitySettings:
    """Where footage starts to count as poor."""

    max_step_s: float = 0.6  # From one picture to the next.
    min_contrast: float = 16.0  # In grey levels, leaving out a few lamps and captions.
    min_figure_pixels: int = 32  # The longer side of what moves.


def poor_motion(
    window: Window, regions: Sequence[Region], settings: VisibilitySettings
) -> Iterator[Gap]:
    """Say why what moves in an active window cannot be judged, if it cannot."""
    span = max(window.start_s, 0.0), window.end_s
    # Where a window reaches into the file before, its times start anew.
    steps_s = np.abs(np.diff([picture.time_s for picture in dict.fromkeys(window.pictures)]))
    if steps_s.min() > settings.max_step_s:
        yield Gap(*span, TOO_FEW_PICTURES)
    width, height = window.pictures[0].stored_size
    sizes = [max(each.moved.width * width, each.moved.height * height) for each in regions]
    if sizes and max(sizes) < settings.min_figure_pixels:
        yield Gap(*span, TOO_SMALL)


def is_too_dark(picture: Picture, settings: VisibilitySettings) -> bool:
    black, white = np.percentile(picture.grey[::4, ::4], [2, 98]).tolist()
    return bool(white - black < settings.min_contrast)
