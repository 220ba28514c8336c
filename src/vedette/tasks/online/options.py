"""The online methods, and their settings."""

from vedette.tasks.settings import MAX_STEPS, Number, Options, Words

DEFAULT = "memory"
ANTICIPATED_S = 2.0


def _options(steps: int, batch: int, learning_rate: float, hidden: int = 128) -> Options:
    return {
        "features": Words(""),
        "streams": Words(""),
        "step_s": Number(0.25, 0.03, 60),
        "hidden": Number(hidden, 4, 4096),
        "noise": Number(1.0, 0, 10),
        "steps": Number(steps, 1, MAX_STEPS),
        "batch": Number(batch, 6, 4096),
        "learning_rate": Number(learning_rate, 1e-8, 1),
    }


METHODS: dict[str, Options] = {
    DEFAULT: {**_options(600, 12, 0.004, hidden=64), "noise": Number(0.4, 0, 10)},
    "red": {**_options(600, 32, 0.001), "reward": ("yes", "no"), "unlabelled": Words("")},
    "trn": _options(120, 32, 0.002),
    "idn": _options(1500, 128, 0.003),
    "tfn": {**_options(300, 128, 0.0005), "filter": ("encoder_decoder", "dilated", "plain")},
    "miniroad": _options(400, 16, 0.001),
    "per-step": {**_options(500, 256, 0.003), "noise": Number(0.0, 0, 10)},
}
