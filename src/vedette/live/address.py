"""An address with its password kept apart, so that it can be shown."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from urllib.parse import quote, unquote, urlsplit

from vedette.core.errors import UsageError

PLACEHOLDER = "{password}"
# The last @ ends the password, which may hold anything.
PARTS = re.compile(r"(\w+)://(?:([^:/]*)(?::(.*))?@)?(.*)", re.S)
# FFmpeg cuts a user and password off at 127 characters, so only what must be is escaped.
UNESCAPED = "!\"$&'()*+,:;<=>\\^`{|}~"


@dataclass(frozen=True)
class Address:
    """`rest` follows the host, and may hold a token too."""

    scheme: str
    host: str
    port: int | None
    rest: str = field(repr=False)
    user: str = field(repr=False)
    password: str = field(repr=False)

    def __str__(self) -> str:
        return f"{self.scheme}://{self._place}"

    @property
    def _place(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{host}:{self.port}" if self.port else host

    @property
    def target(self) -> str:
        return self.rest.replace(PLACEHOLDER, quote(self.password, safe=""))

    def secret_url(self) -> str:
        user, password = quote(self.user, safe=""), quote(self.password, safe=UNESCAPED)
        return f"{self.scheme}://{f'{user}:{password}@' * bool(user)}{self._place}{self.target}"


def parse_address(text: str, schemes: Sequence[str], password: str | None, where: str) -> Address:
    """No message repeats any part of the text."""
    match = PARTS.fullmatch(text.strip())
    if not match or match[1].lower() not in schemes:
        raise UsageError(f"{where} must start with {' or '.join(f'{s}://' for s in schemes)}")
    scheme, user, inline, rest = match.groups("")
    if re.match(r"\d+/", inline):
        raise UsageError(
            f"{where} can be read in two ways; write an @ in the path as %40, and a / in the "
            "password as %2F"
        )
    try:
        parts = urlsplit(f"//{rest}", allow_fragments=False)
        host, port = parts.hostname or "", parts.port
        host.encode("idna")
    except ValueError:
        host, port = "", None
    if not re.fullmatch(r"[\w.:%-]+", host):
        raise UsageError(
            f"{where} needs a host and maybe a port, as in {schemes[0]}://host:554/path"
        )
    after = quote(rest[len(parts.netloc) :], safe=f"{UNESCAPED}/?%#@[]")
    if password is not None and not user and PLACEHOLDER not in after:
        raise UsageError(
            f"{where} has no place for its password; write {schemes[0]}://USER@host/path, "
            f"or put {PLACEHOLDER} in the query"
        )
    if password is None and PLACEHOLDER in after:
        raise UsageError(f"{where} has {PLACEHOLDER} in it, but no password is given")
    return Address(scheme.lower(), host, port, after, unquote(user), password or unquote(inline))
