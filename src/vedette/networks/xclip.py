"""X-CLIP's two towers, with the inputs that a scan gives them."""

from pathlib import Path

import torch
from torch import Tensor, nn
from transformers import XCLIPModel
from transformers.utils import logging

from vedette.networks import imagenet


def load_xclip(folder: Path) -> XCLIPModel:
    """Load the whole of X-CLIP from its files in `folder`, ready for inference."""
    logging.disable_progress_bar()
    return XCLIPModel.from_pretrained(folder, local_files_only=True, use_safetensors=True).eval()


class VideoTower(nn.Module):
    """Embeds a clip from some or all of its 32-pixel patches.

    With every patch, this equals X-CLIP's own video features.
    """

    def __init__(self, xclip: XCLIPModel) -> None:
        super().__init__()
        vision, embeddings = xclip.vision_model, xclip.vision_model.embeddings
        kernel = embeddings.patch_embedding.weight.permute(0, 2, 3, 1) / torch.tensor(imagenet.STD)
        self.embed_patch = nn.Linear(kernel[0].numel(), len(kernel))
        self.embed_patch.weight.data = kernel.flatten(1).detach() / 255
        self.embed_patch.bias.data = -(kernel * torch.tensor(imagenet.MEAN)).sum((1, 2, 3)).detach()
        positions = embeddings.position_embedding.weight.detach()
        self.patch_positions = nn.Embedding.from_pretrained(positions[1:])
        self.class_token = nn.Parameter(embeddings.class_embedding.detach() + positions[0])
        self.first_norm, self.last_norm = vision.pre_layernorm, vision.post_layernorm
        self.layers = vision.encoder.layers
        self.layers[-1].mlp = _OnClassToken(self.layers[-1].mlp)
        self.project, self.integrate = xclip.visual_projection, xclip.mit

    def forward(self, patches: Tensor, places: Tensor) -> Tensor:
        """(8, n, 32 * 32 * 3) RGB bytes, at (n,) places of the 7x7 grid, to (512,)."""
        tokens = self.embed_patch(patches.to(self.class_token.dtype)) + self.patch_positions(places)
        tokens = torch.cat([self.class_token.expand(tokens.shape[0], 1, -1), tokens], dim=1)
        tokens = self.first_norm(tokens)
        for layer in self.layers:
            tokens = layer(tokens, None)
        frames = self.project(self.last_norm(tokens[:, 0]))
        return nn.functional.normalize(self.integrate(frames[None])[1][0], dim=0)


class _OnClassToken(nn.Module):
    """Only the class token is read after the last layer, so the others need no more work."""

    def __init__(self, inner: nn.Module) -> None:
        super().__init__()
        self.inner = inner

    def forward(self, tokens: Tensor) -> Tensor:
        return self.inner(tokens[:, :1])  # type: ignore[no-any-return]


class TextTower(nn.Module):
    """Embeds a sentence as a unit vector, in the same space as `VideoTower`."""

    def __init__(self, xclip: XCLIPModel) -> None:
        super().__init__()
        self.embed = xclip.text_model.embeddings
        self.layers = xclip.text_model.encoder.layers
        self.norm = xclip.text_model.final_layer_norm
        self.project = xclip.text_projection

    def forward(self, token_ids: Tensor) -> Tensor:
        """(n,) token ids, the last of them the end mark, to (512,)."""
        tokens = self.embed(input_ids=token_ids[None])
        places = torch.arange(token_ids.shape[0])
        causal_mask = (places[None] > places[:, None]).to(tokens.dtype)[None, None] * -1e4
        for layer in self.layers:
            tokens = layer(tokens, causal_mask)
        return nn.functional.normalize(self.project(self.norm(tokens[0, -1])), dim=0)
