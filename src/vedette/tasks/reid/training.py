"""Train the cloth-changing method, and load what it saved."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from hashlib import sha256
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.typing import NDArray

from vedette.core.errors import UsageError
from vedette.core.progress import Progress
from vedette.networks.backbones import backbone
from vedette.networks.imagenet import MEAN, normalise
from vedette.networks.pretrained import TRAINING_RESNETS
from vedette.perception.people.descriptor import fit_crop
from vedette.tasks.loop import best_device, fit, half_precision, load_network, weights_of
from vedette.tasks.model_file import ModelInfo, Trained
from vedette.tasks.reid.cloth_changing import (
    HUES,
    METHODS,
    WHITE,
    ClothChanging,
    IdentityPath,
    Labels,
    colour_label,
    garment_colours,
)
from vedette.tasks.reid.data import PersonImage, share_who_change
from vedette.tasks.run import Run
from vedette.tasks.settings import Number, Options, choose_method, choose_settings
from vedette.video.images import read_image

OPTIONS: Options = {
    "backbone": tuple(TRAINING_RESNETS),
    "height": Number(384, 64, 768),
    "epochs": Number(60, 1, 10_000),
    "batch_people": Number(8, 2, 256),
    "batch_images": Number(8, 2, 64),
    "learning_rate": Number(3.5e-4, 1e-8, 1),
    "branch_stage": Number(4, 1, 4),
    "greys": ("no", "yes"),
}
WEIGHT_DECAY = 5e-4
MIN_SHARE_WHO_CHANGE = 0.25

ENLARGEMENT = 1.125
ERASED_AREA, ERASED_ASPECT = (0.02, 0.4), (0.3, 3.33)


def train_reid(
    images: Sequence[PersonImage], method: str, given: Mapping[str, object], run: Run
) -> Trained:
    """Train the named method on pictures of people. Only the identity path is kept."""
    parts, settings = choose_method(METHODS, method), choose_settings(OPTIONS, given)
    if settings["height"] % 32:
        raise UsageError(f"height must be a multiple of 32, not {settings['height']}")
    people = np.unique([image.person for image in images], return_inverse=True)[1]
    if len(set(people)) < 2:
        raise UsageError("training needs pictures of at least two people")
    outfits = np.unique([(i.person, i.outfit) for i in images], axis=0, return_inverse=True)[1]
    colours, digest = _read_colours(images, outfits, settings["greys"] == "yes", run)
    torch.manual_seed(run.seed)
    identity = IdentityPath(backbone(settings["backbone"]))
    colour_count = WHITE + 1 if settings["greys"] == "yes" else HUES
    counts = int(people.max()) + 1, int(outfits.max()) + 1, colour_count
    device = best_device()
    network = ClothChanging(identity, parts, *counts, settings["branch_stage"]).to(device)
    sampler = BatchSampler(people, outfits, settings["batch_people"], settings["batch_images"])

    def batch_loss(random: np.random.Generator) -> torch.Tensor:
        rows = sampler(random)
        crops = (fit_crop(read_image(images[row].source), settings["height"]) for row in rows)
        pixels = torch.from_numpy(np.stack([augment(crop, random) for crop in crops]))
        labels = Labels(*(torch.from_numpy(x[rows]).to(device) for x in (people, outfits, colours)))
        with half_precision():
            losses = network.losses(normalise(pixels.to(device)), labels)
        return torch.stack(list(losses.values())).sum()

    steps = max(1, settings["epochs"] * len(images) // sampler.size)
    sizes = {
        "images": len(images),
        "changes_clothes": int(share_who_change(images) >= MIN_SHARE_WHO_CHANGE),
        "training_parameters": sum(p.numel() for p in network.parameters()),
        "parameters": sum(p.numel() for p in identity.parameters()),
    }
    info = ModelInfo("reid", method, [], "pixels", settings, sizes, run.seed, steps)
    optimiser = torch.optim.Adam(
        network.parameters(), settings["learning_rate"], weight_decay=WEIGHT_DECAY, fused=True
    )
    run = run.of_recipe([vars(info), digest, outfits.tolist()])
    fit(network, optimiser, batch_loss, steps, run, schedule=lambda done: 0.1 ** int(3 * done))
    return Trained(info, weights_of(identity))


def _read_colours(
    images: Sequence[PersonImage], outfits: NDArray[np.intp], greys: bool, run: Run
) -> tuple[NDArray[np.int64], str]:
    """The colour labels of each image's outfit, and a digest of all the pixels."""
    totals, digest = np.zeros((outfits.max() + 1, 2, 3)), sha256()
    for done, (image, outfit) in enumerate(zip(images, outfits, strict=True)):
        run.on_progress(Progress("Reading pictures", done, len(images)))
        digest.update((pixels := read_image(image.source)).data)
        totals[outfit] += garment_colours(pixels)
    means = totals / np.bincount(outfits)[:, None, None]
    labels = np.array([[colour_label(rgb, greys) for rgb in outfit] for outfit in means])
    return labels[outfits], digest.hexdigest()


class BatchSampler:
    """Draws some people, and as many images of each, taking their outfits in turn."""

    def __init__(
        self, people: NDArray[np.intp], outfits: NDArray[np.intp], count: int, each: int
    ) -> None:
        self._wardrobes: dict[int, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
        for row, (person, outfit) in enumerate(zip(people.tolist(), outfits.tolist(), strict=True)):
            self._wardrobes[person][outfit].append(row)
        self._count, self._each = min(count, len(self._wardrobes)), each
        self.size = self._count * each

    def __call__(self, random: np.random.Generator) -> list[int]:
        batch = []
        for person in random.choice(len(self._wardrobes), self._count, replace=False):
            # Two of each outfit in turn, so that a batch has same and changed outfits alike.
            turns = [
                (n // 2 + first, row)
                for rows in self._wardrobes[person].values()
                for first in [random.random()]
                for n, row in enumerate(random.permutation(rows).tolist())
            ]
            rows = [row for _, row in sorted(turns)][: self._each]
            batch += rows + random.choice(rows, self._each - len(rows)).tolist()
        return batch


def load_identity_path(file: Path) -> torch.nn.Module:
    """The network in a model file, which turns pictures into unit vectors."""
    model = Trained.load(file, "reid")
    name = choose_settings(OPTIONS, model.info.settings)["backbone"]
    return load_network(lambda: IdentityPath(backbone(name, False)), model.weights)


def augment(image: NDArray[np.uint8], random: np.random.Generator) -> NDArray[np.uint8]:
    """Crop, mirror and erase a (height, width, 3) picture at random. Its colours stay."""
    height, width, _ = image.shape
    if random.random() < 0.5:
        larger = cv2.resize(image, None, fx=ENLARGEMENT, fy=ENLARGEMENT)
        top, left = random.integers(np.subtract(larger.shape[:2], (height, width)) + 1)
        image = np.asarray(larger[top : top + height, left : left + width])
    image = (image[:, ::-1] if random.random() < 0.5 else image).copy()
    if random.random() < 0.5:
        _erase(image, random)
    return image


def _erase(image: NDArray[np.uint8], random: np.random.Generator) -> None:
    height, width, _ = image.shape
    down, across = height, width
    while down >= height or across >= width:
        area, aspect = random.uniform(*ERASED_AREA) * height * width, random.uniform(*ERASED_ASPECT)
        down, across = round((area * aspect) ** 0.5), round((area / aspect) ** 0.5)
    top, left = random.integers([height - down + 1, width - across + 1])
    image[top : top + down, left : left + across] = np.multiply(MEAN, 255)
