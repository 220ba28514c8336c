"""What the routes have in common."""

from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Depends, Query, Request
from pydantic import Field
from starlette.responses import Response

from vedette.core.jsonable import to_json
from vedette.review.session import ReviewSession

MAX_PAGE = 500


class Json(Response):
    """The same JSON as the command prints. Returning one also skips FastAPI's slow checking."""

    media_type = "application/json"

    def render(self, content: Any) -> bytes:
        return to_json(content).encode()


def _session(request: Request) -> ReviewSession:
    session: ReviewSession = request.app.state.session
    return session


@dataclass(frozen=True)
class Filters:
    """Times are as for --since and --until."""

    camera: str | None = None
    since: str | None = None
    until: str | None = None


Session = Annotated[ReviewSession, Depends(_session)]
Chosen = Annotated[Filters, Depends()]
Limit = Annotated[int, Query(ge=1, le=MAX_PAGE)]
Id = Annotated[int, Field(ge=1, lt=2**53)]
