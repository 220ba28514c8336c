"""Any object detector of the DETR family, cut down to people and vehicles."""

import json
from pathlib import Path

import torch
from torch import Tensor, nn
from transformers import AutoModelForObjectDetection
from transformers.utils import logging

from vedette.core.errors import UsageError

CLASSES = {
    "person": ("person", "pedestrian", "people", "human"),
    "vehicle": ("bicycle", "car", "motorcycle", "motorbike", "bus", "truck", "van", "vehicle"),
}


class PeopleAndVehicles(nn.Module):
    """The detector in `folder`, with its classes summed into people and vehicles."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        logging.disable_progress_bar()
        logging.set_verbosity_error()
        try:
            self.model = AutoModelForObjectDetection.from_pretrained(
                folder, local_files_only=True, use_safetensors=True, trust_remote_code=False
            ).eval()
            pixels = json.loads((folder / "preprocessor_config.json").read_bytes())
        except (OSError, ValueError) as error:
            raise UsageError(f"{folder} is not an object detector: {error}") from error
        is_normalised = pixels.get("do_normalize", True)
        mean = torch.tensor(pixels["image_mean"] if is_normalised else [0.0] * 3)
        spread = torch.tensor(pixels["image_std"] if is_normalised else [1.0] * 3)
        self.mean, self.spread = nn.Buffer(mean * 255), nn.Buffer(spread * 255)
        names = self.model.config.id2label
        members = [[names[n].lower() in words for words in CLASSES.values()] for n in sorted(names)]
        self.members = nn.Buffer(torch.tensor(members).float())
        if not self.members[:, 0].any():
            raise UsageError(f"the detector in {folder} has no class called person")

    def forward(self, pixels: Tensor) -> Tensor:
        """(height, width, 3) RGB bytes to rows of left, top, right, bottom, person, vehicle."""
        image = ((pixels.float() - self.mean) / self.spread).permute(2, 0, 1)[None]
        found = self.model(pixel_values=image)
        logits, boxes = found.logits[0], found.pred_boxes[0]
        # DETR and YOLOS have a class for "nothing". Later detectors score each class by itself,
        # and lower: their 0.5 is stretched to DETR's 0.9, and their 0.2 to its 0.3.
        has_nothing = logits.shape[1] > len(self.members)
        scores = logits.softmax(1)[:, :-1] if has_nothing else (2.2 * logits + 2.2).sigmoid()
        centres, halves = boxes[:, :2], boxes[:, 2:] / 2
        groups = (scores @ self.members).clamp(max=1)
        return torch.cat([centres - halves, centres + halves, groups], 1)
