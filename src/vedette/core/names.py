"""A camera's name where only plain letters will do."""

import hashlib
import re


def plain_name(name: str) -> str:
    """Safe in a path or a topic. Different names stay different."""
    plain = re.sub(r"[^A-Za-z0-9_-]+", "_", name)
    return (
        name if plain == name else f"{plain[:40]}-{hashlib.sha256(name.encode()).hexdigest()[:6]}"
    )
