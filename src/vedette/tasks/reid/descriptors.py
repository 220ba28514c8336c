"""The descriptor that a model file stands for."""

from functools import cache, partial
from pathlib import Path
from typing import Any

from vedette.core.errors import UsageError
from vedette.perception.people.descriptor import OUTFIT, Descriptor
from vedette.tasks.model_file import content_digest, read_info

MAX_HEIGHT = 768


def descriptor_of(model: Path | None) -> Descriptor:
    """The descriptor in a model file; with no model, the one that needs no training."""
    return _trained(model, content_digest(model)) if model else OUTFIT


@cache
def _trained(model: Path, digest: str) -> Descriptor:
    info = read_info(model, "reid")
    if (height := info.settings.get("height", 0)) not in range(32, MAX_HEIGHT + 1):
        raise UsageError(f"{model} is damaged: its height is {height!r}")
    changes_clothes = bool(info.sizes.get("changes_clothes"))
    return Descriptor(f"reid-v1-{digest}", height, partial(_build, model), changes_clothes)


def _build(model: Path) -> Any:
    from vedette.tasks.reid.training import load_identity_path

    return load_identity_path(model)
