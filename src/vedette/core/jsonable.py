"""Results as JSON, the same in every interface."""

import json
from dataclasses import fields, is_dataclass
from datetime import datetime


def to_json(value: object, indent: int | None = None) -> str:
    return json.dumps(value, default=_plain, indent=indent)


def _plain(value: object) -> object:
    if is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    if hasattr(value, "model_dump"):  # Settings. Importing pydantic here would slow `--help`.
        return value.model_dump()
    if isinstance(value, datetime):
        return value.isoformat(timespec="milliseconds" if value.microsecond else "seconds")
    return str(value)
