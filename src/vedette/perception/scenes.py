"""Now and then a picture of the whole scene, for the searches that a crop cannot answer."""

import math
from dataclasses import dataclass

from vedette.core.boxes import WHOLE_PICTURE
from vedette.perception.appearance import SIDE
from vedette.perception.windows import Window
from vedette.video.images import to_jpeg


@dataclass(frozen=True)
class SceneSettings:
    """How often the whole picture is kept."""

    every_s: float = 120.0


@dataclass(frozen=True)
class Scene:
    """The whole picture at the end of a window, with that window's times."""

    start_s: float
    end_s: float
    jpeg: bytes


class ScenePicker:
    """Picks the scenes to keep. It takes the active windows of one file in order."""

    def __init__(self, settings: SceneSettings) -> None:
        self._settings = settings
        self._last_s = -math.inf

    def scenes(self, window: Window) -> list[Scene]:
        """Give the window's scene if one is due, and otherwise nothing."""
        if window.end_s - self._last_s < self._settings.every_s:
            return []
        self._last_s, picture = window.end_s, window.pictures[-1]
        width = round(SIDE * min(max(picture.aspect, 0.25), 4))
        jpeg = to_jpeg(picture.crop(WHOLE_PICTURE, width, SIDE), quality=75)
        return [Scene(window.start_s, window.end_s, jpeg)]
