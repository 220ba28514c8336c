"""Image networks from timm, with weights that come the way every other model's do."""

from contextlib import suppress
from typing import Any

import timm
from safetensors.torch import load_file

from vedette.core.errors import UsageError
from vedette.networks.pretrained import TRAINING_RESNETS, Pretrained


def backbone(name: str, pretrained: bool = True) -> Any:
    """The timm network called `name`, with its published weights if `pretrained`."""
    name = TRAINING_RESNETS.get(name, name)
    # Names with a prefix would make timm fetch, or load, whatever they point to.
    if not timm.is_model(name) or not (known := _description(name)):
        raise UsageError(f"timm has no network with published weights called {name!r}")
    network = timm.create_model(name)
    if pretrained:
        folder = Pretrained(known.hf_hub_id, ("model.safetensors",)).folder()
        network.load_state_dict(load_file(folder / "model.safetensors"))
    return network


def _description(name: str) -> Any:
    with suppress(RuntimeError):  # The network is known, and its tag is not.
        known = timm.get_pretrained_cfg(name)
        return known if known and known.hf_hub_id else None
