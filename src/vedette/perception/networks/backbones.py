"""Image networks from timm, with weights that come the way every other model's do."""

from typing import Any

import timm
from safetensors.torch import load_file

from vedette.perception.models import Pretrained

# The original ImageNet weights, which fine-tune far more readily than timm's own.
RESNETS = {"resnet50": "resnet50.tv_in1k", "resnet18": "resnet18.tv_in1k"}


def backbone(name: str, pretrained: bool = True) -> Any:
    name = RESNETS.get(name, name)
    network = timm.create_model(name)
    if pretrained:
        folder = Pretrained(f"timm/{name}", ("model.safetensors",)).folder()
        network.load_state_dict(load_file(folder / "model.safetensors"))
    return network
