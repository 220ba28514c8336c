"""Whether networks run on the CPU or on a CUDA GPU."""

import ctypes
import os
from functools import cache
from importlib.metadata import version
from typing import Literal, NamedTuple

from vedette.core.errors import UsageError, VedetteError

DRIVER = "libcuda.so.1"
USE_THE_CPU = "Set VEDETTE_DEVICE=cpu to use the CPU."


class Device(NamedTuple):
    """`note` is the GPU's name, or why none is used."""

    kind: Literal["cpu", "cuda"]
    note: str


def chosen_device() -> Device:
    """A GPU if one works. VEDETTE_DEVICE can rule it out, or insist on it."""
    wanted = os.environ.get("VEDETTE_DEVICE", "").strip().lower()
    if wanted not in ("", "cpu", "cuda"):
        raise UsageError(f"VEDETTE_DEVICE must be cpu, cuda or unset, not {wanted!r}")
    found = Device("cpu", "VEDETTE_DEVICE is cpu") if wanted == "cpu" else _find_gpu()
    if wanted and found.kind != wanted:
        raise VedetteError(f"VEDETTE_DEVICE is cuda, but {found.note}")
    return found


@cache
def _find_gpu() -> Device:
    # Importing PyTorch takes seconds, so whatever can be told without it comes first.
    try:
        ctypes.CDLL(DRIVER)
    except OSError:
        return Device("cpu", "there is no NVIDIA driver")
    if version("torch").endswith("+cpu"):
        return Device("cpu", "this build of PyTorch has no CUDA")
    import torch

    try:
        # A GPU that is too old for this build is listed, and fails only when it computes.
        torch.ones(2, device="cuda").sum().item()
    except (RuntimeError, AssertionError) as error:
        cause = str(error).partition("\n")[0]
        return Device("cpu", f"PyTorch cannot use a GPU: {cause}")
    return Device("cuda", torch.cuda.get_device_name())
