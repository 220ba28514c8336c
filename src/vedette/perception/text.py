"""Embed sentences as X-CLIP vectors, which can be compared with a moment's."""

import hashlib
import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from vedette.networks.pretrained import cache_folder
from vedette.networks.runtime import Network
from vedette.perception.encoder import XCLIP, Vectors

NETWORK = "xclip-b32-text-v2"
MAX_TOKENS = 77


def embed_sentences(sentences: Sequence[str]) -> Vectors:
    """Embed sentences as unit vectors of shape (len(sentences), 512), cached on disk."""
    return kept_vectors(NETWORK, embed_sentence, sentences)


def kept_vectors(
    network: str, embed: Callable[[str], Vectors], sentences: Sequence[str]
) -> Vectors:
    """Give one row a sentence from the disk cache under `network`'s name, or else by `embed`."""
    # Loading the network takes longer than answering most questions, so the vectors are kept.
    digest = hashlib.sha256(json.dumps([network, *sentences]).encode()).hexdigest()
    kept = cache_folder() / "sentences" / f"{digest[:32]}.npy"
    with suppress(OSError, ValueError, EOFError):
        return np.asarray(np.load(kept))
    vectors = np.stack([embed(sentence) for sentence in sentences])
    with suppress(OSError):
        kept.parent.mkdir(mode=0o700, exist_ok=True)
        np.save(kept, vectors)
    return vectors


def embed_sentence(sentence: str) -> Vectors:
    """Embed one sentence, of shape (512,), and cache nothing: what users search for is private."""
    tokenizer, network = _load()
    return network.run(np.array(tokenizer.encode(sentence).ids))


@cache
def _load() -> tuple[Tokenizer, Network]:
    network = Network(NETWORK, _build, variable_length=True)
    tokenizer = Tokenizer.from_file(str(XCLIP.folder() / "tokenizer.json"))
    tokenizer.enable_truncation(MAX_TOKENS)
    return tokenizer, network


def _build() -> tuple[Any, list[NDArray[Any]]]:
    from vedette.networks.xclip import TextTower, load_xclip

    return TextTower(load_xclip(XCLIP.folder())), [np.arange(5)]
