"""The network that a model file describes."""

from collections.abc import Callable

from vedette.tasks.model_file import ModelInfo
from vedette.tasks.online.idn import Idn
from vedette.tasks.online.memory import Memory
from vedette.tasks.online.miniroad import MiniRoad
from vedette.tasks.online.network import OnlineNetwork, Sizes
from vedette.tasks.online.per_step import PerStep
from vedette.tasks.online.red import Red
from vedette.tasks.online.tfn import Tfn
from vedette.tasks.online.trn import Trn
from vedette.tasks.settings import choose_method


def build_network(info: ModelInfo) -> OnlineNetwork:
    settings = info.settings
    builders: dict[str, Callable[[Sizes], OnlineNetwork]] = {
        "memory": Memory,
        "red": lambda sizes: Red(sizes, settings["reward"] == "yes"),
        "trn": Trn,
        "idn": Idn,
        "tfn": lambda sizes: Tfn(sizes, settings["filter"]),
        "miniroad": MiniRoad,
        "per-step": PerStep,
    }
    sizes = Sizes(
        info.sizes["features"], len(info.classes), settings["hidden"], info.sizes["horizon"]
    )
    return choose_method(builders, info.method)(sizes)
