"""Gather the pretrained models, for a machine that has no network."""

import shutil
from pathlib import Path

from vedette.core.files import PathLike
from vedette.networks.pretrained import TRAINING_RESNETS, timm_model
from vedette.perception.appearance import SIGLIP
from vedette.perception.encoder import XCLIP
from vedette.perception.people.descriptor import STRIPES_RESNET
from vedette.perception.people.detector import DETR

SCANNING_MODELS = (XCLIP, SIGLIP, DETR, timm_model(STRIPES_RESNET))
TRAINING_MODELS = tuple(map(timm_model, TRAINING_RESNETS.values()))


def fetch_models(folder: PathLike) -> None:
    """Download every model, and copy it to `folder` as VEDETTE_MODELS expects it."""
    for model in SCANNING_MODELS + TRAINING_MODELS:
        source, target = model.folder(), Path(folder, model.hub_name)
        target.mkdir(parents=True, exist_ok=True)
        for name in model.files:
            # Renaming comes last, so an interrupted copy leaves nothing that looks finished.
            shutil.copyfile(source / name, target / f"{name}.partial").replace(target / name)
