"""SigLIP 2's two towers, with the inputs that vedette gives them."""

from pathlib import Path

from torch import Tensor, nn
from transformers import SiglipTextModel, SiglipVisionModel
from transformers.utils import logging


def _load(tower: type[SiglipTextModel | SiglipVisionModel], folder: Path) -> nn.Module:
    logging.disable_progress_bar()
    logging.set_verbosity_error()  # Each tower would list the other's weights as unexpected.
    loaded: nn.Module = tower.from_pretrained(folder, local_files_only=True, use_safetensors=True)
    return loaded.eval()


class PictureTower(nn.Module):
    """Embeds a picture as a unit vector, in the same space as `WordsTower`."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.model = _load(SiglipVisionModel, folder)

    def forward(self, pixels: Tensor) -> Tensor:
        """(224, 224, 3) RGB bytes to (768,)."""
        image = (pixels.float() / 127.5 - 1).permute(2, 0, 1)[None]
        return nn.functional.normalize(self.model(image).pooler_output[0], dim=0)


class WordsTower(nn.Module):
    """Takes the tokens' rows of the vocabulary, which is too large to load for one query."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        parts = {
            name.rpartition(".")[2]: m for name, m in _load(SiglipTextModel, folder).named_modules()
        }
        self.positions = nn.Parameter(parts["position_embedding"].get_parameter("weight"))
        self.encoder, self.norm, self.head = (
            parts[n] for n in ("encoder", "final_layer_norm", "head")
        )

    def forward(self, rows: Tensor) -> Tensor:
        """(64, 768) to (768,)."""
        tokens = self.encoder(inputs_embeds=(rows + self.positions)[None]).last_hidden_state
        return nn.functional.normalize(self.head(self.norm(tokens[0, -1])), dim=0)
