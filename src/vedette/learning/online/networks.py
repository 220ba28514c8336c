"""The network that a model file describes."""

from collections.abc import Callable

from vedette.learning.model_file import ModelInfo
from vedette.learning.settings import choose_method
from vedette.methods.online.idn import Idn
from vedette.methods.online.memory import Memory
from vedette.methods.online.miniroad import MiniRoad
from vedette.methods.online.network import OnlineNetwork, Sizes
from vedette.methods.online.per_step import PerStep
from vedette.methods.online.red import Red
from vedette.methods.online.tfn import Tfn
from vedette.methods.online.trn import Trn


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
