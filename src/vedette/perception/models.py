"""Where pretrained models come from, and where their converted forms are kept."""

import os
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_cache_path

from vedette.errors import VedetteError


def cache_folder() -> Path:
    return Path(os.environ.get("VEDETTE_CACHE") or user_cache_path("vedette"))


@dataclass(frozen=True)
class Pretrained:
    """A model on the Hugging Face hub. Its `files` are data: none of them is code or a pickle."""

    hub_name: str
    files: tuple[str, ...]

    def folder(self) -> Path:
        """The user's own copy if there is one, else the hub's, downloaded only the first time."""
        if own_models := os.environ.get("VEDETTE_MODELS"):
            folder = Path(own_models, self.hub_name)
            if missing := [name for name in self.files if not (folder / name).is_file()]:
                raise VedetteError(f"VEDETTE_MODELS is set, but {folder} lacks {missing}")
            return folder
        return [self._fetch(name) for name in self.files][0].parent  # noqa: RUF015

    def _fetch(self, name: str) -> Path:
        from huggingface_hub import constants, hf_hub_download, try_to_load_from_cache

        if isinstance(cached := try_to_load_from_cache(self.hub_name, name), str):
            return Path(cached)
        constants.HF_HUB_DISABLE_TELEMETRY = True
        try:
            return Path(hf_hub_download(self.hub_name, name))
        except Exception as error:  # The hub's client has no one base class for its errors.
            raise VedetteError(
                f"cannot download {self.hub_name}: {error}\n"
                f"Without a network, copy {', '.join(self.files)} to FOLDER/{self.hub_name} "
                "and set VEDETTE_MODELS to FOLDER."
            ) from error
