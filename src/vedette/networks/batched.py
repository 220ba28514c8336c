"""Run a network in PyTorch, in batches and in half precision. This is the path for a GPU."""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.overrides import TorchFunctionMode

from vedette.core.errors import VedetteError
from vedette.networks.device import USE_THE_CPU

Array = NDArray[Any]

BATCH = 8
# How far a result may lie from the CPU's, as a share of its length.
MAX_ERROR = 0.05

# Networks take turns on one thread, as the choice of attention kernel is not a thread's own.
_worker = ThreadPoolExecutor(1)
_building = threading.Lock()


class BatchedNetwork:
    """Gathers the inputs that wait. It is refused unless it agrees with the CPU on a trial."""

    def __init__(
        self,
        name: str,
        build: Callable[[], tuple[Any, Sequence[Array]]],
        device: str,
        batch: int = BATCH,
    ) -> None:
        self._name, self._device, self._batch = name, device, batch
        self._waiting: deque[tuple[Sequence[Array], Future[Array]]] = deque()
        # Building draws random numbers, which must not be those of a training run.
        with _building, torch.random.fork_rng([]), torch.no_grad():
            self._module, examples = build()
            trial = [_trial_input(example) for example in examples]
            expected = self._module.eval()(*map(torch.from_numpy, trial)).numpy()
        try:
            self._module.to(device)
        except RuntimeError as error:
            raise self._failure(error) from error
        if np.linalg.norm(self.run(*trial) - expected) > MAX_ERROR * np.linalg.norm(expected):
            raise self._failure("its result differs from the CPU's")

    def submit(self, *inputs: Array) -> Future[Array]:
        result: Future[Array] = Future()
        self._waiting.append((inputs, result))
        _worker.submit(self._answer_waiting)
        return result

    def run(self, *inputs: Array) -> Array:
        return self.submit(*inputs).result()

    def warm_up(self) -> None:
        """The trial has done that."""

    def _answer_waiting(self) -> None:
        examples: list[Sequence[Array]] = []
        results: list[Future[Array]] = []
        while self._waiting and len(results) < self._batch:
            inputs, result = self._waiting.popleft()
            if result.set_running_or_notify_cancel():
                examples.append(inputs)
                results.append(result)
        try:
            outputs = self._finite_outputs(examples) if examples else []
        except Exception as error:  # Whatever it is, those who wait must hear of it.
            for result in results:
                result.set_exception(self._failure(error))
        else:
            for result, output in zip(results, outputs, strict=True):
                result.set_result(output)

    def _finite_outputs(self, examples: list[Sequence[Array]]) -> list[Array]:
        outputs = list(self._outputs(examples, half=True))
        if overflowed := [n for n, output in enumerate(outputs) if not np.isfinite(output).all()]:
            again = self._outputs([examples[n] for n in overflowed], half=False)
            if not np.isfinite(again).all():
                raise ArithmeticError("its result is not finite")
            for n, output in zip(overflowed, again, strict=True):
                outputs[n] = output
        return outputs

    def _outputs(self, examples: list[Sequence[Array]], half: bool) -> Array:
        # Every batch is full, so that neither a result nor the memory used depends on timing.
        full = examples + examples[-1:] * (self._batch - len(examples))
        inputs = [
            torch.from_numpy(np.stack(each)).to(self._device) for each in zip(*full, strict=True)
        ]
        return run_batch(self._module, inputs, half)[: len(examples)].cpu().numpy()

    def _failure(self, cause: object) -> VedetteError:
        first_line = str(cause).partition("\n")[0]
        return VedetteError(f"{self._name} failed on the GPU: {first_line}\n{USE_THE_CPU}")


def run_batch(module: Callable[..., Tensor], inputs: Sequence[Tensor], half: bool) -> Tensor:
    """`module` takes one example, and each of `inputs` holds several."""
    # Only plain attention works under vmap everywhere, and these sequences are short.
    with torch.no_grad(), sdpa_kernel(SDPBackend.MATH), _HalfLayers() if half else nullcontext():
        return torch.as_tensor(torch.vmap(module)(*inputs))


class _HalfLayers(TorchFunctionMode):
    """Linear layers and convolutions in float16. `torch.autocast` has no effect under vmap."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if func not in (functional.linear, functional.conv2d):
            return func(*args, **kwargs or {})
        halves = [each.half() if isinstance(each, Tensor) else each for each in args]
        return func(*halves, **kwargs or {}).float()


def _trial_input(example: Array) -> Array:
    """Blank pixels would hide most faults."""
    if example.dtype != np.uint8:
        return example
    return np.random.default_rng(0).integers(0, 256, example.shape, np.uint8)
