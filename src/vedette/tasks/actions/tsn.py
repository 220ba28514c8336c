"""One stream of a Temporal Segment Network (Wang et al., 2016), and its training."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from vedette.core.errors import UsageError
from vedette.networks.backbones import backbone
from vedette.networks.int8 import measure_ranges, use_int8
from vedette.networks.small_maps import quick_on_small_maps
from vedette.tasks.actions.bn_inception import BNInception
from vedette.tasks.actions.cache import StoredInput
from vedette.tasks.actions.options import BN_INCEPTION
from vedette.tasks.actions.sampling import (
    STREAMS,
    Stream,
    even_starts,
    fixed_crops,
    random_crops,
    random_starts,
)
from vedette.tasks.loop import (
    as_torch,
    best_device,
    fit,
    half_precision,
    read_tensors,
    weights_of,
)
from vedette.tasks.model_file import Settings, Tensors
from vedette.tasks.run import Run

WEIGHT_DECAY = 5e-4

MAX_GRADIENT = 20.0
DROPS_AT = (0.55, 0.88)
CALIBRATION_CLIPS = 32
RANGES = "ranges/"


def segmental_consensus(logits: Tensor, consensus: str, weights: Tensor) -> Tensor:
    """Combine (videos, segments, classes) logits into (videos, classes)."""
    if consensus == "max":
        return logits.amax(1)
    return weights.softmax(0) @ logits if consensus == "weighted" else logits.mean(1)


def widen(conv: nn.Conv2d, channels: int) -> None:
    """Cross-modality pre-training: every new channel starts as the mean of the RGB kernel."""
    conv.weight = nn.Parameter(conv.weight.detach().mean(1, keepdim=True).repeat(1, channels, 1, 1))
    conv.in_channels = channels


class TsnStream(nn.Module):
    """The network of one stream, which classifies snippets.

    `backbone` gives `features` pooled values, and describes its input as timm's networks do.
    """

    def __init__(
        self,
        backbone: Any,
        features: int,
        stream: Stream,
        classes: int,
        segments: int = 3,
        consensus: str = "mean",
        partial_bn: bool = True,
    ) -> None:
        super().__init__()
        self.backbone, self.stream = backbone, stream
        self.consensus, self.partial_bn = consensus, partial_bn
        self._input = backbone.pretrained_cfg
        if stream.channels != 3:
            widen(backbone.get_submodule(self._input["first_conv"]), stream.channels)
        self.dropout, self.classify = nn.Dropout(stream.dropout), nn.Linear(features, classes)
        nn.init.normal_(self.classify.weight, std=0.001)
        nn.init.zeros_(self.classify.bias)
        self.segment_weights = nn.Parameter(torch.zeros(segments))
        for norm in self._frozen_norms():
            norm.requires_grad_(False)

    def _frozen_norms(self) -> list[nn.Module]:
        norms = [m for m in self.backbone.modules() if isinstance(m, nn.BatchNorm2d)]
        return list(norms[1:]) if self.partial_bn else []

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for norm in self._frozen_norms():
            norm.eval()
        return self

    def forward(self, snippets: Tensor) -> Tensor:
        """(n, height, width, channels) bytes to (n, classes + features): logits, then features."""
        levels, spread = snippets.float(), 255 * sum(self._input["std"]) / 3
        if self.stream.is_flow:
            levels = (levels - 128) / spread
        elif self.stream.length > 1:
            levels = (levels[..., 3:] - levels[..., :-3]) / spread
        else:
            mean, std = (levels.new_tensor(self._input[name]) for name in ("mean", "std"))
            levels = (levels / 255 - mean) / std
            levels = levels.flip(3) if self._input.get("is_bgr") else levels
        features = self.backbone(levels.permute(0, 3, 1, 2))
        return torch.cat([self.classify(self.dropout(features)), features], 1)

    def loss(self, videos: Tensor, labels: Tensor) -> Tensor:
        """`videos` is (n, segments, height, width, channels). Softmax comes after consensus."""
        logits = self(videos.flatten(0, 1))[:, : self.classify.out_features]
        agreed = segmental_consensus(
            logits.unflatten(0, videos.shape[:2]), self.consensus, self.segment_weights
        )
        return nn.functional.cross_entropy(agreed, labels)

    def optimiser(self, learning_rate: float) -> torch.optim.SGD:
        """Biases learn twice as fast, and the first layer of flow five times."""
        groups = []
        first = self.backbone.get_submodule(self._input["first_conv"])
        for layer in self.modules():
            is_norm = isinstance(layer, nn.BatchNorm2d)
            for name, parameter in layer.named_parameters(recurse=False):
                rate = (5 if layer is first and self.stream.is_flow else 1) * learning_rate
                rate *= 2 if name == "bias" and not is_norm else 1
                decay = WEIGHT_DECAY * (parameter.ndim > 1)
                groups += [
                    {"params": [parameter], "lr": rate, "weight_decay": decay}
                ] * parameter.requires_grad
        return torch.optim.SGD(groups, momentum=0.9, fused=True)


def build_stream(
    name: str, settings: Settings, classes: int, pretrained: bool, weights: Path | None = None
) -> TsnStream:
    """A new network for the stream `name`. `weights` is the user's file for BN-Inception."""
    body: Any
    if settings["backbone"] == BN_INCEPTION:
        body = BNInception()
        if pretrained:
            _load_bn_inception(body, weights)
    else:
        body = backbone(settings["backbone"], pretrained)
        body.reset_classifier(0)
    try:
        with torch.no_grad():
            features = body.eval()(torch.zeros(1, 3, settings["size"], settings["size"])).shape[1]
        # Statistics that were never learnt cannot be frozen.
        partial_bn = settings["partial_bn"] == "yes" and pretrained
        shape = classes, settings["segments"], settings["consensus"], partial_bn
        return TsnStream(body, features, STREAMS[name], *shape)
    except (RuntimeError, AssertionError, AttributeError) as error:
        raise UsageError(
            f"{settings['backbone']} cannot take this size or input: {error}"
        ) from error


def _load_bn_inception(network: BNInception, file: Path | None) -> None:
    if not file:
        raise UsageError(
            "give BN-Inception's ImageNet weights with --weights, or set pretrained=no"
        )
    loaded = {name.rpartition("base_model.")[2]: t for name, t in read_tensors(file).items()}
    for name, tensor in network.state_dict().items():
        if tensor.ndim:  # Files converted from Caffe have no counters, and an extra axis.
            if name not in loaded or loaded[name].numel() != tensor.numel():
                raise UsageError(f"{file} is not BN-Inception: it has no fitting {name}")
            tensor.copy_(loaded[name].reshape(tensor.shape))


def train_stream(
    name: str,
    inputs: Sequence[StoredInput],
    labels: NDArray[np.intp],
    classes: int,
    settings: Settings,
    run: Run,
) -> tuple[TsnStream, Tensors]:
    """The network, and its weights with the activation ranges that running in int8 needs."""
    stream, size, device = STREAMS[name], settings["size"], best_device()
    torch.manual_seed(run.seed)
    is_pretrained = settings["pretrained"] in ("yes", name)
    network = build_stream(name, settings, classes, is_pretrained, run.weights)
    network = network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def sample(video: StoredInput, random: np.random.Generator) -> torch.Tensor:
        starts = random_starts(len(video), stream.length, settings["segments"], random)
        snippets = [video.snippet(start, stream.length) for start in starts]
        return torch.from_numpy(random_crops(snippets, stream, size, random)).to(device)

    def batch_loss(random: np.random.Generator) -> torch.Tensor:
        rows = random.choice(len(inputs), min(settings["batch"], len(inputs)), replace=False)
        videos = torch.stack([sample(inputs[row], random) for row in rows])
        with half_precision():
            return torch.as_tensor(network.loss(videos, torch.from_numpy(labels[rows]).to(device)))

    with quick_on_small_maps(network):
        fit(
            network,
            network.optimiser(settings["learning_rate"]),
            batch_loss,
            max(1, settings["epochs"] * len(inputs) // min(settings["batch"], len(inputs))),
            run,
            schedule=lambda done: 0.1 ** sum(done >= drop for drop in DROPS_AT),
            max_gradient=MAX_GRADIENT,
        )
    random = np.random.default_rng(run.seed)
    examples = [
        (sample(inputs[n], random),) for n in random.permutation(len(inputs))[:CALIBRATION_CLIPS]
    ]
    relus = [n for n, layer in network.named_modules() if isinstance(layer, torch.nn.ReLU)]
    ranges = measure_ranges(network.eval(), relus, examples)
    kept = {RANGES + layer: each.cpu().numpy() for layer, each in ranges.items()}
    return network, weights_of(network) | kept


def validation_logits(network: TsnStream, video: StoredInput, size: int) -> NDArray[np.float32]:
    """One video's (classes,) logits, as the mean over one view of each segment."""
    stream = network.stream
    starts = even_starts(len(video), stream.length, len(network.segment_weights))
    views = [
        v for s in starts for v in fixed_crops(video.snippet(s, stream.length), stream, size, False)
    ]
    with torch.no_grad():
        outputs = network(torch.from_numpy(np.stack(views)).to(best_device()))
    return np.asarray(outputs[:, : network.classify.out_features].mean(0).cpu())


def load_stream(
    name: str, settings: Settings, classes: int, tensors: Tensors, int8: bool
) -> TsnStream:
    """The network of the stream `name`, from the tensors that `train_stream` gave."""
    network, loaded = build_stream(name, settings, classes, pretrained=False), as_torch(tensors)
    ranges = {n.removeprefix(RANGES): loaded.pop(n) for n in list(loaded) if n.startswith(RANGES)}
    try:
        network.load_state_dict(loaded)
    except RuntimeError as error:
        raise UsageError("the model file's weights do not fit its description") from error
    if int8:
        use_int8(network, ranges)
    return network.eval()
