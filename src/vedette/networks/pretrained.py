"""Where pretrained models come from, and the check that the built-in ones are those expected."""

import hashlib
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from platformdirs import user_cache_path

from vedette.core.errors import UsageError, VedetteError

# The original ImageNet weights, which fine-tune far more readily than timm's own.
TRAINING_RESNETS = {"resnet50": "resnet50.tv_in1k", "resnet18": "resnet18.tv_in1k"}


@dataclass(frozen=True)
class Pin:
    """A commit of a model on the hub, and the SHA-256 of each file that vedette reads from it."""

    revision: str
    sha256: Mapping[str, str]


# Stored results and converted networks are keyed by name, so new weights need new names there too.
PINS = {
    "microsoft/xclip-base-patch32": Pin(
        "a2e27a78a2b5d802e894b8a1ef14f3a8ce490963",
        {
            "config.json": "13bb919d1ef16f3b80b03cdf5c575d688dfafd21d12566849cc557b00e058ce3",
            "model.safetensors": "abf286e8cdd0612761c3e42d3a55eca998382dfa67a04a0f3fdcdfa4f150cdbb",
            "tokenizer.json": "a75dc79c6ec004a7e2d346c20e0af8d29aa2b251ea356964718aef8b8f052e80",
        },
    ),
    "google/siglip2-base-patch16-224": Pin(
        "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
        {
            "config.json": "fe8b5fe6d5734360678fd71c11c21e1ea3364bd8598d34295d9206335973ffd7",
            "model.safetensors": "612923381c76ec5a9bed335d1c48827e3f2e506ac31b044b63b2031fadee6a0b",
            "tokenizer.json": "cb9140fae3ac5122c972d37adf83e1248471a38147ad76f8215c8872c6fd8322",
        },
    ),
    "facebook/detr-resnet-50": Pin(
        "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b",
        {
            "config.json": "e7bcf3992363f27717a863f14b193140ad2e41d4338ee012730e58a92cae17e6",
            "model.safetensors": "830f5e2eeaada8c8c8281779dcc8ab12833972eb8514ed0a35be6c1d4420ad81",
            "preprocessor_config.json": (
                "0673fea2a6d3cf92cdbab3c7426c0ecdf8a4729a2a4d5199033dcd66a2b8759b"
            ),
        },
    ),
    "timm/resnet18.a1_in1k": Pin(
        "491b427b45c94c7fb0e78b5474cc919aff584bbf",
        {
            "model.safetensors": "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612",
        },
    ),
    "timm/resnet50.tv_in1k": Pin(
        "78f3ecfdb38e06d9b8397f662e7ab8fee96026fa",
        {
            "model.safetensors": "5d061a3c593d795bfe682d9b152bafbcf550579873492def3515b46db1189888",
        },
    ),
    "timm/resnet18.tv_in1k": Pin(
        "bbd144b3e5565108aad885f145491d11bc6ce807",
        {
            "model.safetensors": "694f673df6520a3158624e8a89af086f59923ee4cd7436fe5bc3bc71d295ad81",
        },
    ),
}


def cache_folder() -> Path:
    """The folder for what can be made again, such as converted networks and features."""
    return Path(os.environ.get("VEDETTE_CACHE") or user_cache_path("vedette"))


@dataclass(frozen=True)
class Pretrained:
    """A model on the Hugging Face hub. Its `files` are data: none of them is code or a pickle.

    A model that is in `PINS` is used only if its files have the hashes given there.
    """

    hub_name: str
    files: tuple[str, ...]
    own_folder: Path | None = None

    def identity(self) -> str:
        """A name for the model's results, which changes when the user's own files do."""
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
            if missing := self._missing(folder):
                raise VedetteError(f"VEDETTE_MODELS is set, but {folder} lacks {missing}")
            self._check(folder, "Replace it with a copy from `vedette doctor --fetch FOLDER`.")
            return folder
        if cached := self._cached():
            return cached
        self._check(
            folder := self._download(),
            "Delete that file, and run again to download it afresh. If this recurs, your hub or "
            f"mirror has another version.\n{self._how_to_copy()}",
        )
        return folder

    def is_at_hand(self) -> bool:
        """Whether all the files are on this machine and pass the check. It downloads nothing."""
        if own_models := os.environ.get("VEDETTE_MODELS"):
            return self._is_usable(Path(own_models, self.hub_name))
        return self._cached() is not None

    def _cached(self) -> Path | None:
        from huggingface_hub import try_to_load_from_cache

        # Files from the main branch are as good as the pinned ones if their hashes are the same.
        for revision in self._revisions():
            file = try_to_load_from_cache(self.hub_name, self.files[0], revision=revision)
            if isinstance(file, str) and self._is_usable(Path(file).parent):
                return Path(file).parent
        return None

    def _revisions(self) -> list[str]:
        pin = PINS.get(self.hub_name)
        return [pin.revision, "main"] if pin else ["main"]

    def _download(self) -> Path:
        from huggingface_hub import constants, hf_hub_download
        from huggingface_hub.errors import HfHubHTTPError

        constants.HF_HUB_DISABLE_TELEMETRY = True
        for revision in self._revisions():
            try:
                paths = [hf_hub_download(self.hub_name, n, revision=revision) for n in self.files]
                return Path(paths[0]).parent
            except Exception as error:  # The hub's client has no one base class for its errors.
                failure = error
            # A mirror that refuses a commit may serve main. With no answer, there is no point.
            if not any(isinstance(each, HfHubHTTPError) for each in (failure, failure.__cause__)):
                break
        raise VedetteError(
            f"cannot download {self.hub_name}: {failure}\n{self._how_to_copy()}"
        ) from failure

    def _how_to_copy(self) -> str:
        return (
            f"To do without the hub, copy {', '.join(self.files)} to FOLDER/{self.hub_name} "
            "and set VEDETTE_MODELS to FOLDER. On a connected machine, "
            "`vedette doctor --fetch FOLDER` gathers all of vedette's own models."
        )

    def _missing(self, folder: Path) -> list[str]:
        return [name for name in self.files if not (folder / name).is_file()]

    def _mismatched(self, folder: Path) -> list[str]:
        hashes = PINS[self.hub_name].sha256 if self.hub_name in PINS else {}
        return [n for n in self.files if n in hashes and not _has_hash(folder / n, hashes[n])]

    def _is_usable(self, folder: Path) -> bool:
        return not self._missing(folder) and not self._mismatched(folder)

    def _check(self, folder: Path, fix: str) -> None:
        if mismatched := self._mismatched(folder):
            name, pin = mismatched[0], PINS[self.hub_name]
            # The hub's cache holds links, and deleting a link would leave the content in place.
            raise VedetteError(
                f"{(folder / name).resolve()} is not {name} of {self.hub_name} at revision "
                f"{pin.revision}: its SHA-256 should be {pin.sha256[name]}.\n{fix}"
            )


def _has_hash(file: Path, sha256: str) -> bool:
    try:
        status = file.stat()
        return _version_has_hash(file.resolve(), status.st_size, status.st_mtime_ns, sha256)
    except OSError as error:
        raise VedetteError(f"cannot read {file}: {error.strerror}") from error


@cache
def _version_has_hash(file: Path, size: int, mtime_ns: int, sha256: str) -> bool:
    """Hashing gigabytes takes seconds, so a match leaves a marker for later processes."""
    version = hashlib.sha256(ascii((str(file), size, mtime_ns, sha256)).encode()).hexdigest()
    marker = cache_folder() / "verified" / version[:32]
    if os.path.exists(marker):  # noqa: PTH110 (Path.exists raises in a folder that is not ours.)
        return True
    with file.open("rb") as content:
        if hashlib.file_digest(content, "sha256").hexdigest() != sha256:
            return False
    with suppress(OSError):  # A read-only cache only costs time.
        marker.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        marker.touch()
    return True


def timm_model(name: str) -> Pretrained:
    """The published weights of one of timm's networks, such as `resnet18.tv_in1k`."""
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
