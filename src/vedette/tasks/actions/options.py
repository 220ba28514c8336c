"""The methods of action recognition, and their settings."""

from vedette.core.errors import UsageError
from vedette.tasks.actions.sampling import STREAMS
from vedette.tasks.settings import Number, Options, Words

# Logistic regressions, each with its ridge: on the clip encoder, and on a summary of the flow.
LINEAR_STREAMS = {"encoder": 30.0, "motion": 10.0}
BN_INCEPTION = "bn_inception"


def _options(streams: str) -> Options:
    return {
        "streams": Words(streams),
        "fps": Number(8, 1, 60),
        "view": ("motion", "whole"),
        "backbone": Words("resnet18"),
        "size": Number(64, 32, 448),
        "segments": Number(3, 1, 25),
        "consensus": ("mean", "max", "weighted"),
        "flow": ("tvl1", "fast"),
        "pretrained": ("yes", "rgb", "no"),
        "partial_bn": ("yes", "no"),
        "epochs": Number(20, 1, 10_000),
        "batch": Number(16, 1, 1024),
        "learning_rate": Number(0.003, 1e-8, 1),
    }


METHODS = {"fused": _options("encoder+motion+warped"), "tsn": _options("rgb+warped")}


def parse_streams(text: str) -> dict[str, float | None]:
    """Each stream's fusion weight, from `rgb:1+flow:1.5`; None where `rgb+flow` gives none."""
    streams: dict[str, float | None] = {}
    for part in text.lower().replace(",", "+").split("+"):
        name, _, weight = (word.strip() for word in part.replace("=", ":").partition(":"))
        is_number = weight.replace(".", "", 1).isdecimal() and len(weight) < 9
        if name not in STREAMS | LINEAR_STREAMS or (weight and not is_number):
            raise UsageError(
                f"cannot read the stream {part!r}; write rgb+flow or rgb:1+flow:1.5, "
                f"from: {', '.join(STREAMS | LINEAR_STREAMS)}"
            )
        streams[name] = float(weight) if weight else None
    return streams
