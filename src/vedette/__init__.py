"""vedette tells you what happened in your surveillance video.

import vedette

vedette.scan("footage/")
for incident in vedette.incidents(kind="fall"):
    print(incident.start, incident.camera, incident.score)
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from vedette.api import *  # noqa: F403
else:
    # The API loads on first use, so that `vedette --help` does not wait for NumPy and OpenVINO.
    def __getattr__(name: str) -> object:
        if name == "__all__" or name in import_module("vedette.api").__all__:
            return getattr(import_module("vedette.api"), name)
        raise AttributeError(f"module 'vedette' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return list(import_module("vedette.api").__all__)
