"""Where pretrained models come from, and where their converted forms are kept."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_cache_path

from vedette.core.errors import UsageError, VedetteError

# The original ImageNet weights, which fine-tune far more readily than timm's own.
TRAINING_RESNETS = {"resnet50": "resnet50.tv_in1k", "resnet18": "resnet18.tv_in1k"}


def cache_folder() -> Path:
    return Path(os.environ.get("VEDETTE_CACHE") or user_cache_path("vedette"))


@dataclass(frozen=True)
class Pretrained:
    """A model on the Hugging Face hub. Its `files` are data: none of them is code or a pickle."""

    hub_name: str
    files: tuple[str, ...]
    own_folder: Path | None = None

    def identity(self) -> str:
        """Changes when the user's own files do."""
        if not self.own_folder:
            return self.hub_name
        states = [(self.own_folder / name).stat() for name in self.files]
        return f"{self.hub_name} {[(state.st_size, state.st_mtime_ns) for state in states]}"

    def folder(self) -> Path:
        """The user's own copy if there is one, else the hub's, downloaded only the first time."""
        if self.own_folder:
            return self.own_folder
        if own_models := os.environ.get("VEDETTE_MODELS"):
            folder = Path(own_models, self.hub_name)
            if missing := [name for name in self.files if not (folder / name).is_file()]:
                raise VedetteError(f"VEDETTE_MODELS is set, but {folder} lacks {missing}")
            return folder
        return [self._fetch(name) for name in self.files][0].parent  # noqa: RUF015

    def is_at_hand(self) -> bool:
        from huggingface_hub import try_to_load_from_cache

        if own_models := os.environ.get("VEDETTE_MODELS"):
            return all(Path(own_models, self.hub_name, name).is_file() for name in self.files)
        return all(isinstance(try_to_load_from_cache(self.hub_name, n), str) for n in self.files)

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
                "and set VEDETTE_MODELS to FOLDER. On a connected machine, "
                "`vedette doctor --fetch FOLDER` gathers all of vedette's own models."
            ) from error


def timm_model(name: str) -> Pretrained:
    return Pretrained(f"timm/{name}", ("model.safetensors",))


def choose_model(name: str | None, default: Pretrained) -> Pretrained:
    """The model that a user names, by its folder or hub name, in place of `default`."""
    if not name:
        return default
    if (folder := Path(name).expanduser().absolute()).is_dir():
        if missing := [file for file in default.files if not (folder / file).is_file()]:
            raise UsageError(f"{folder} lacks {', '.join(missing)}")
        return Pretrained(str(folder), default.files, folder)
    if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name):
        raise UsageError(f"{name!r} is neither a folder nor a hub name like {default.hub_name}")
    return Pretrained(name, default.files)
