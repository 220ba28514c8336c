"""Embed still pictures, and words in many languages, as SigLIP 2 vectors that can be compared."""

import hashlib
from collections.abc import Sequence
from concurrent.futures import Future
from functools import cache, partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open
from tokenizers import Tokenizer

from vedette.networks.pretrained import Pretrained
from vedette.networks.runtime import Network, Precision, best_precision
from vedette.perception.encoder import Vectors
from vedette.perception.text import kept_vectors
from vedette.video.picture import Pixels

SIGLIP = Pretrained(
    "google/siglip2-base-patch16-224", ("config.json", "model.safetensors", "tokenizer.json")
)
NAME = "siglip2-b16-v1"
RANGES_FILE = Path(__file__).with_name("siglip_ranges.safetensors")
SIDE, TOKENS, DIMENSIONS = 224, 64, 768


def still_input(pixels: Pixels) -> Pixels:
    """Stretch RGB pixels to the network's input, of shape (SIDE, SIDE, 3)."""
    return np.asarray(cv2.resize(pixels, (SIDE, SIDE), interpolation=cv2.INTER_CUBIC))


def start_loading() -> None:
    """Start loading the picture network, so that the first still need not wait for it."""
    picture_network()


def submit_still(pixels: Pixels) -> Future[Vectors]:
    """Start embedding RGB pixels of any size, as a vector of shape (768,)."""
    return picture_network().submit(still_input(pixels))


def picture_network(precision: Precision | None = None) -> Network:
    """Give the network that embeds RGB pixels of shape (SIDE, SIDE, 3)."""
    return _picture_network(precision or best_precision())


def embed_captions(sentences: Sequence[str]) -> Vectors:
    """Embed the sentences of kinds, one a row, cached on disk."""
    return np.vstack([kept_vectors(f"{NAME}-words", embed_words, [each]) for each in sentences])


def embed_words(text: str) -> Vectors:
    """Embed a text as a vector of shape (768,), to be compared with a still's."""
    network, tokenizer = _words_network()
    with safe_open(SIGLIP.folder() / "model.safetensors", "np") as file:
        vocabulary = file.get_slice("text_model.embeddings.token_embedding.weight")
        rows = [vocabulary[token : token + 1] for token in tokenizer.encode(text.lower()).ids]
    return network.run(np.concatenate(rows))


@cache
def _picture_network(precision: Precision) -> Network:
    ranges = hashlib.sha256(RANGES_FILE.read_bytes()).hexdigest()[:8]
    return Network(f"{NAME}-{precision}-{ranges}", partial(_build_pictures, precision))


@cache
def _words_network() -> tuple[Network, Tokenizer]:
    network = Network(f"{NAME}-words", _build_words, variable_length=True)
    tokenizer = Tokenizer.from_file(str(SIGLIP.folder() / "tokenizer.json"))
    tokenizer.enable_truncation(TOKENS)
    tokenizer.enable_padding(length=TOKENS, pad_id=0)
    return network, tokenizer


def _build_pictures(precision: Precision) -> tuple[Any, list[NDArray[Any]]]:
    from safetensors.torch import load_file

    from vedette.networks.int8 import use_int8
    from vedette.networks.siglip import PictureTower

    tower = PictureTower(SIGLIP.folder())
    if precision == "int8":
        use_int8(tower, load_file(RANGES_FILE))
    return tower, [np.zeros((SIDE, SIDE, 3), np.uint8)]


def _build_words() -> tuple[Any, list[NDArray[Any]]]:
    from vedette.networks.siglip import WordsTower

    return WordsTower(SIGLIP.folder()), [np.zeros((TOKENS, DIMENSIONS), np.float32)]
