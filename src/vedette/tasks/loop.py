"""The one training loop: seeded, resumable, and keeping the step that validates best."""

import pickle
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.numpy import load_file
from safetensors.torch import load_file as load_torch_file
from torch import Tensor, nn

from vedette.core.errors import UsageError, VedetteError
from vedette.core.progress import Progress
from vedette.networks.device import USE_THE_CPU, chosen_device
from vedette.tasks.model_file import Tensors, read_header, write_tensors
from vedette.tasks.run import Run

VALIDATIONS = 20
SAVE_EVERY_S, QUICK_SAVE_S = 20.0, 0.5
STAGE_SHARES = (0.05, 0.25, 0.5)
MAX_STAGED_PARAMETERS = 5_000_000


def best_device() -> torch.device:
    """The PyTorch device to compute on: the GPU if one is chosen, and else the CPU."""
    return torch.device(chosen_device().kind)


def half_precision() -> AbstractContextManager[object]:
    """A context in which networks on pixels compute in bfloat16, if the GPU has it.

    bfloat16 has float32's range, so the loss needs no scaling.
    """
    if best_device().type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False):
        return torch.autocast("cuda", torch.bfloat16)
    return nullcontext()


def constant_rate(done: float) -> float:
    """The schedule that leaves the learning rate as it is."""
    return 1.0


def cosine_decay(done: float) -> float:
    """The schedule that falls from 1 to 0 as the share of steps `done` goes from 0 to 1."""
    return float(1 + np.cos(np.pi * done)) / 2


@dataclass
class History:
    """The weights that were kept, and copies from along the way."""

    step: int = 0
    validation: dict[str, float] = field(default_factory=dict)
    weights: Tensors = field(default_factory=dict)
    stages: dict[int, Tensors] = field(default_factory=dict)


def weights_of(network: nn.Module) -> Tensors:
    """A copy of the network's state, as NumPy arrays by name."""
    return {name: t.detach().cpu().numpy().copy() for name, t in network.state_dict().items()}


def fit(
    network: nn.Module,
    optimiser: torch.optim.Optimizer,
    batch_loss: Callable[[np.random.Generator], Tensor],
    steps: int,
    run: Run,
    validate: Callable[[], dict[str, float]] | None = None,
    schedule: Callable[[float], float] = constant_rate,
    max_gradient: float | None = None,
) -> History:
    """Minimise `batch_loss` for `steps` steps, from the run's checkpoint if there is one.

    `validate` gives figures by name; the step with the lowest `loss` among them is kept. `schedule`
    takes the share of the steps that is done, and scales the learning rate.
    """
    rates = [group["lr"] for group in optimiser.param_groups]
    is_small = sum(p.numel() for p in network.parameters()) <= MAX_STAGED_PARAMETERS
    stage_steps = {round(share * steps) for share in STAGE_SHARES} if is_small else set()
    done, history = _resume(network, optimiser, run)
    save_at = time.monotonic() + SAVE_EVERY_S
    for step in range(done + 1, steps + 1):
        # Seeding each step afresh makes a resumed run equal to one that was never stopped.
        random = np.random.default_rng([run.seed, step])
        torch.manual_seed(int(random.integers(2**63)))
        for group, rate in zip(optimiser.param_groups, rates, strict=True):
            group["lr"] = rate * schedule((step - 1) / steps)
        network.train()
        optimiser.zero_grad()
        try:
            (loss := batch_loss(random)).backward()
        except torch.OutOfMemoryError as error:
            raise VedetteError(f"the GPU is full; use a smaller batch.\n{USE_THE_CPU}") from error
        if not loss.isfinite():
            raise VedetteError(f"training diverged at step {step}; lower learning_rate")
        if max_gradient:
            nn.utils.clip_grad_norm_(network.parameters(), max_gradient)
        optimiser.step()
        network.eval()
        if step in stage_steps:
            history.stages[step] = weights_of(network)
        if step == steps or (validate and step % max(1, steps // VALIDATIONS) == 0):
            with torch.no_grad():
                figures = validate() if validate else {}
            if figures.get("loss", 0) <= history.validation.get("loss", np.inf):
                history.step, history.validation = step, figures
                history.weights = weights_of(network)
        # The last step is saved too, as the run may go on to train another network.
        started = time.monotonic()
        if run.checkpoint and (started > save_at or (step == steps and run.is_one_of_several)):
            _save(run, step, network, optimiser, history)
            # A large network is saved less often, so that saving takes little of the time.
            save_at = started + SAVE_EVERY_S * max(1, (time.monotonic() - started) / QUICK_SAVE_S)
        run.on_progress(Progress(f"Training, loss {loss.item():.3f}", step, steps))
    return history


def _save(
    run: Run, step: int, network: nn.Module, optimiser: torch.optim.Optimizer, history: History
) -> None:
    assert run.checkpoint
    groups: dict[str, Mapping[str, Any]] = {"now": weights_of(network), "best": history.weights}
    groups |= {f"stage{at}": weights for at, weights in history.stages.items()}
    for index, state in optimiser.state_dict()["state"].items():
        groups[f"optimiser{index}"] = {name: t.cpu().numpy() for name, t in state.items()}
    tensors = {f"{group}/{name}": t for group, named in groups.items() for name, t in named.items()}
    write_tensors(run.checkpoint, tensors, [run.identity, step, history.step, history.validation])


def _resume(network: nn.Module, optimiser: torch.optim.Optimizer, run: Run) -> tuple[int, History]:
    header = None
    if run.checkpoint:
        with suppress(OSError, SafetensorError, KeyError):
            header = read_header(run.checkpoint)
    if not run.checkpoint or not header or header[0] != run.identity:
        return 0, History()
    _, step, best_step, validation = header
    groups: dict[str, Tensors] = {}
    for key, array in load_file(run.checkpoint).items():
        group, name = key.split("/", 1)
        groups.setdefault(group, {})[name] = array

    def numbered(prefix: str) -> dict[int, Tensors]:
        return {int(g.removeprefix(prefix)): t for g, t in groups.items() if g.startswith(prefix)}

    network.load_state_dict(as_torch(groups["now"]))
    state = {index: as_torch(tensors) for index, tensors in numbered("optimiser").items()}
    optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
    # A fused optimiser takes its state to lie in memory as the parameter does, and does not check.
    for parameter, own in optimiser.state.items():
        own |= {name: torch.empty_like(parameter).copy_(t) for name, t in own.items() if t.ndim > 1}
    run.on_progress(Progress(f"Resuming from step {step}"))
    return step, History(best_step, validation, groups.get("best", {}), numbered("stage"))


def as_torch(tensors: Tensors) -> dict[str, Tensor]:
    """Copy NumPy arrays by name into PyTorch tensors."""
    return {name: torch.tensor(array) for name, array in tensors.items()}


def load_network(build: Callable[[], nn.Module], weights: Tensors) -> nn.Module:
    """Build a network and give it a model file's weights, ready for inference."""
    try:
        with torch.device("meta"):  # Sizes in a damaged header then allocate nothing.
            network = build()
        network.load_state_dict(as_torch(weights), assign=True)
    except (RuntimeError, KeyError, TypeError) as error:
        raise UsageError("the model file's weights do not fit its description") from error
    return network.eval()


def read_tensors(path: Path) -> dict[str, Tensor]:
    """A user's weights, from safetensors or from a PyTorch file, of which no code is run."""
    try:
        try:
            loaded = {name.removeprefix("final/"): t for name, t in load_torch_file(path).items()}
        except SafetensorError:
            loaded = torch.load(path, "cpu", weights_only=True)
        named: Any = loaded.get("state_dict", loaded)
        return {str(name): t for name, t in named.items() if isinstance(t, Tensor)}
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror or error}") from error
    except (pickle.UnpicklingError, RuntimeError, EOFError, AttributeError, IndexError) as error:
        raise UsageError(f"{path} holds something other than plain tensors") from error
