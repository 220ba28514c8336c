"""The page that someone without vedette reads first."""

from collections.abc import Iterable, Mapping
from html import escape
from typing import Any
from urllib.parse import quote

STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; max-width: 56rem; margin: 2rem auto; padding: 0 1rem }
table { border-collapse: collapse; width: 100%; margin-bottom: 1rem }
th, td { text-align: left; vertical-align: top; padding: .3rem .6rem; border-top: 1px solid #ddd }
th { width: 11rem; color: #555; font-weight: 500 } td { overflow-wrap: anywhere }
"""
TIME_SOURCES = {
    "arrival": "this machine's clock, as the picture arrived",
    "name": "the file's name",
    "folder": "the file's folder",
    "metadata": "the file's own tags",
    "modified": "when the file was last modified: only an estimate",
}


def render_report(manifest: Mapping[str, Any]) -> str:
    parts = [
        '<!doctype html><html lang="en"><meta charset="utf-8"><title>Video export</title>',
        f"<style>{STYLE}</style><h1>Video export</h1>",
        f"<p>Made on {manifest['made']:%Y-%m-%d at %H:%M:%S %z} by vedette. The clips are derived "
        "from the originals named below, which remain the masters. Their picture data is copied "
        "unchanged, unless a clip's known faults say otherwise, and without sound. "
        "Kinds and scores are a model's suggestions, and a person's "
        "appearances are candidates, not identifications. "
        "<code>sha256sum -c SHA256SUMS</code> checks this folder.</p>",
    ]
    if any(clip["blurred"] for clip in manifest["clips"]):
        parts.append(
            "<p><strong>Only the copies in blurred/ hide bystanders.</strong> They are re-encoded. "
            "Watch them before you pass them on, and pass on nothing from clips/.</p>"
        )
    for clip in manifest["clips"]:
        parts.append(f'<h2><a href="{quote(clip["clip"])}">{escape(clip["clip"])}</a></h2>')
        score = "" if clip["score"] is None else f", score {clip['score']:.2f}"
        rows = {
            "Shows": f"{clip['what']}{score}, {clip['verdict'] or 'not reviewed'}",
            "Camera": clip["camera"],
            "Event": f"{clip['start']:%Y-%m-%d %H:%M:%S} to {clip['end']:%Y-%m-%d %H:%M:%S %z}",
            "Clip starts": f"{clip['clip_start']:%Y-%m-%d %H:%M:%S %z}",
            "Time taken from": TIME_SOURCES[clip["time_source"]],
            "Clock correction": f"{0 - clip['clock_error_s']:+g} s, in the zone {clip['zone']}",
            "Original": f"{clip['original']}, {clip['clip_start_s']} s to {clip['clip_end_s']} s",
            "Original's SHA-256": clip["original_sha256"],
            "Clip's SHA-256": clip["clip_sha256"],
            "Blurred copy": clip["blurred"],
            "Known faults": clip["faults"],
        }
        parts.append(_table(rows.items()))
    return "\n".join([*parts, "<h2>Software</h2>", _table(manifest["versions"].items())])


def _table(rows: Iterable[tuple[str, object]]) -> str:
    cells = (f"<tr><th>{escape(name)}<td>{escape(str(value))}" for name, value in rows if value)
    return f"<table>{''.join(cells)}</table>"
