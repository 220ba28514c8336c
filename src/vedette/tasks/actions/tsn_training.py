"""Build and train one stream of a Temporal Segment Network."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from vedette.core.errors import UsageError
from vedette.networks.backbones import backbone
from vedette.networks.int8 import measure_ranges, use_int8
from vedette.tasks.actions.bn_inception import BNInception
from vedette.tasks.actions.inputs import StoredInput
from vedette.tasks.actions.options import BN_INCEPTION
from vedette.tasks.actions.sampling import even_starts, random_starts
from vedette.tasks.actions.small_maps import quick_on_small_maps
from vedette.tasks.actions.streams import STREAMS, fixed_crops, random_crops
from vedette.tasks.actions.tsn import TsnStream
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

MAX_GRADIENT = 20.0
DROPS_AT = (0.55, 0.88)
CALIBRATION_CLIPS = 32
RANGES = "ranges/"


def build_stream(
    name: str, settings: Settings, classes: int, pretrained: bool, weights: Path | None = None
) -> TsnStream:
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
    network, loaded = build_stream(name, settings, classes, pretrained=False), as_torch(tensors)
    ranges = {n.removeprefix(RANGES): loaded.pop(n) for n in list(loaded) if n.startswith(RANGES)}
    try:
        network.load_state_dict(loaded)
    except RuntimeError as error:
        raise UsageError("the model file's weights do not fit its description") from error
    if int8:
        use_int8(network, ranges)
    return network.eval()
