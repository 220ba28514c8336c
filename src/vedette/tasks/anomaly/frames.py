"""Grey frames for the methods that learn normal video from its pixels."""

from collections.abc import Iterable, Iterator
from itertools import groupby

import torch
from torch import Tensor

from vedette.core.batches import batches
from vedette.tasks.folders import LabelledVideo
from vedette.tasks.loop import best_device
from vedette.video.frames import read_frames


def normal_stretches(video: LabelledVideo, width: int, height: int) -> Iterator[Iterator[Tensor]]:
    """The runs of grey frames that no span marks."""
    frames = read_frames(video.path, width, height, grey=True)
    for is_marked, run in groupby(frames, lambda f: video.is_marked((f[0] + f[1]) / 2)):
        if not is_marked:
            yield (torch.from_numpy(pixels) for *_, pixels in run)


def overlapping_stacks(frames: Iterable[Tensor], overlap: int, size: int) -> Iterator[Tensor]:
    """Stacks of up to `overlap + size` frames, each starting `size` after the one before."""
    held: list[Tensor] = []
    for batch in batches(frames, size):
        held += batch
        if len(held) > overlap:
            yield torch.stack(held).to(best_device())
            held = held[len(held) - overlap :]


def reservoir_sample(parts: Iterable[Tensor], most: int) -> Tensor:
    """Up to `most` rows, drawn evenly from all the parts without holding them all."""
    rows: list[Tensor] = []
    keys = torch.zeros(0)
    for part in parts:
        new_keys = torch.rand(len(part))
        wanted = new_keys < (keys.max() if len(keys) >= most else 1)
        rows.append(part[wanted.to(part.device)].cpu())
        keys = torch.cat([keys, new_keys[wanted]])
        if len(keys) > 1.25 * most:
            keys, kept = keys.topk(most, largest=False)
            rows = [torch.cat(rows)[kept]]
    return torch.cat(rows)[keys.argsort()[:most]] if rows else torch.zeros(0)


def timed_frames(
    video: LabelledVideo, width: int, height: int, edges_s: list[float]
) -> Iterator[Tensor]:
    """Grey frames; `edges_s` is filled with their times as they are read."""
    for start_s, end_s, pixels in read_frames(video.path, width, height, grey=True):
        edges_s[-1:] = [start_s, end_s]
        yield torch.from_numpy(pixels)
