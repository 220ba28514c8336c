"""Run networks. For a CPU, each is converted to OpenVINO once, and kept in the user's cache."""

import os
import platform
import sys
import threading
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from vedette.core.machine import cores
from vedette.networks.device import chosen_device
from vedette.networks.pretrained import cache_folder

if TYPE_CHECKING:
    from vedette.networks.batched import BatchedNetwork

# OpenVINO reports usage as it is imported, unless this package of its own is missing.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
import openvino  # noqa: E402

# OpenVINO builds its table of NumPy types on first use, and drops the GIL while it holds a C++
# lock. Two workers that get there together deadlock, so it is built before there are any.
openvino.Type.f32.to_dtype()

Precision = Literal["int8", "float"]
Array = NDArray[Any]
# A PyTorch module and example inputs.
Build = Callable[[], tuple[Any, Sequence[Array]]]

MAX_STREAMS = 8
# Set by a live watch, in which nothing may wait.
URGENT = threading.Event()


def best_precision() -> Precision:
    """int8 is for x86. On Arm or a GPU it would only lose accuracy."""
    is_x86 = platform.machine().lower() in ("x86_64", "amd64")
    return "int8" if is_x86 and chosen_device().kind == "cpu" else "float"


def processor() -> str:
    """The CPU's name, as OpenVINO gives it."""
    return str(openvino.Core().get_property("CPU", "FULL_DEVICE_NAME")).strip()


class Network:
    """A network with one output. `name` must change whenever `build`'s result does.

    One that is not to `keep` leaves nothing in the cache. It runs on the GPU if there is one,
    unless it is `cpu_only`, or of `variable_length` as the light ones for words are.
    """

    def __init__(
        self,
        name: str,
        build: Build,
        variable_length: bool = False,
        keep: bool = True,
        cpu_only: bool = False,
    ) -> None:
        self._engine: CompiledNetwork | BatchedNetwork
        if cpu_only or variable_length or chosen_device().kind == "cpu":
            self._engine = CompiledNetwork(name, build, variable_length, keep)
        else:
            from vedette.networks import batched

            self._engine = batched.BatchedNetwork(name, build, "cuda")

    def submit(self, *inputs: Array) -> Future[Array]:
        """Start on one input, beside whatever the caller does next."""
        return self._engine.submit(*inputs)

    def run(self, *inputs: Array) -> Array:
        """Run on one input, and wait for the output."""
        return self._engine.run(*inputs)

    def warm_up(self) -> None:
        """Run once on a blank input, as the first run takes longest."""
        self._engine.warm_up()


class CompiledNetwork:
    """On OpenVINO, with a worker for each core."""

    def __init__(self, name: str, build: Build, variable_length: bool, keep: bool) -> None:
        self._scratch = None if keep else TemporaryDirectory()
        root = Path(self._scratch.name) if self._scratch else cache_folder() / "networks"
        folder = root / f"{name}-openvino{openvino.__version__[:6]}"
        folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(f"{folder}.lock"):
            if not folder.exists():
                _convert(build, folder, variable_length)
        streams = 1 if variable_length else min(cores(), MAX_STREAMS)
        settings = {
            "NUM_STREAMS": streams,
            "ENABLE_CPU_PINNING": False,
            # Left to choose, OpenVINO takes 16 bits on some CPUs, and results vary by machine.
            "INFERENCE_PRECISION_HINT": "f32",
            # Generating code for small operations takes a third of loading, and gains nothing.
            "SNIPPETS_MODE": "DISABLE",
            "CACHE_DIR": "" if variable_length else str(folder / "compiled"),
        }
        self._workers = ThreadPoolExecutor(streams, initializer=_yield_to_decoding)
        self._local = threading.local()
        # Compiling on a worker lets decoding start, and OpenVINO's threads take on its priority.
        compile_model = openvino.Core().compile_model
        self._compiled = self._workers.submit(
            compile_model, folder / "network.xml", "CPU", settings
        )

    def submit(self, *inputs: Array) -> Future[Array]:
        return self._workers.submit(self.run, *inputs)

    def warm_up(self) -> None:
        inputs = self._compiled.result().inputs
        self.submit(
            *(np.zeros(each.shape, each.element_type.to_dtype()) for each in inputs)
        ).result()

    def run(self, *inputs: Array) -> Array:
        if not hasattr(self._local, "request"):
            self._local.request = self._compiled.result().create_infer_request()
        return np.array(self._local.request.infer(inputs, share_inputs=True)[0])


def _yield_to_decoding() -> None:
    """Inference can wait in its queue and decoding cannot, so decoding gets a core first."""
    # Only on Linux does this apply to one thread.
    if sys.platform == "linux" and not URGENT.is_set():
        os.nice(7)


def _convert(build: Build, folder: Path, variable_length: bool) -> None:
    import torch

    module, examples = build()
    shapes = [
        (
            [-1 if variable_length else len(example), *example.shape[1:]],
            openvino.Type(example.dtype),
        )
        for example in examples
    ]
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        tensors = tuple(torch.from_numpy(example) for example in examples)
        network = openvino.convert_model(module.eval(), example_input=tensors, input=shapes)
    # Renaming comes last, so an interrupted conversion leaves nothing that looks finished.
    with TemporaryDirectory(dir=folder.parent) as scratch:
        (finished := Path(scratch, "network")).mkdir()
        openvino.save_model(network, finished / "network.xml", compress_to_fp16=False)
        finished.rename(folder)
