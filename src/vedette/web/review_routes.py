"""Incidents, search and people."""

from typing import Annotated, Any

from fastapi import APIRouter, Body, Query, Request
from starlette.concurrency import run_in_threadpool

from vedette import api
from vedette.archive.annotations import Verdict
from vedette.events.incidents import VerdictFilter
from vedette.review.session import IncidentPage
from vedette.web.shared import Chosen, Id, Json, Limit, Session

router = APIRouter()
PHOTO: dict[str, Any] = {"requestBody": {"content": {"image/*": {}}, "required": True}}


@router.get("/incidents", response_model=IncidentPage)
def incidents(
    session: Session,
    chosen: Chosen,
    kind: str | None = None,
    include_weak: bool = False,
    verdict: VerdictFilter | None = None,
    limit: Limit = 60,
    offset: Annotated[int, Query(ge=0, lt=2**53)] = 0,
    shortlist: bool = False,
) -> Json:
    """Alerts first, then by falling score. See /status for whether the ranking is up to date."""
    scope = chosen.camera, chosen.since, chosen.until
    return Json(session.incidents(*scope, kind, include_weak, verdict, limit, offset, shortlist))


@router.put("/incidents/{incident}/verdict", status_code=204)
def judge(
    session: Session, incident: str, verdict: Annotated[Verdict | None, Body(embed=True)] = None
) -> None:
    """Null takes the verdict back."""
    api.judge(incident, verdict, archive=session.archive)
    session.changed()


@router.get("/marks", response_model=list[api.Mark])
def marks(session: Session) -> Json:
    return Json(api.marks(archive=session.archive))


@router.post("/marks", response_model=api.Mark)
def mark(
    session: Session,
    recording: Annotated[Id, Body()],
    start_s: Annotated[float, Body()],
    end_s: Annotated[float, Body()],
    kind: Annotated[str, Body()],
) -> Json:
    """Name a span. It teaches the kind of that name, or makes one."""
    made = api.mark(recording, start_s, end_s, kind, archive=session.archive)
    session.changed()
    return Json(made)


@router.delete("/marks/{mark}", status_code=204)
def unmark(session: Session, mark: Id) -> None:
    api.unmark(mark, archive=session.archive)
    session.changed()


@router.get("/search", response_model=list[api.Hit])
def search(
    session: Session, chosen: Chosen, text: str = "", like: str | None = None, limit: Limit = 40
) -> Json:
    """By `text`, or by likeness to the hit or incident whose id is `like`."""
    options = {
        "archive": session.archive,
        "limit": limit,
        "index": session.search_index,
        **vars(chosen),
    }
    return Json(api.search(text, like=like, **options))


@router.get("/people", response_model=list[api.Track])
def people(
    session: Session,
    chosen: Chosen,
    like: Annotated[list[Id] | None, Query()] = None,
    vehicles: bool = False,
    limit: Limit = 60,
) -> Json:
    """Tracks in time order, or candidates for being the person of the tracks in `like`."""
    options = {"archive": session.archive, "limit": limit, **vars(chosen)}
    return Json(api.people(like, vehicles=vehicles, **options))


@router.post("/people/photo", response_model=list[api.Track], openapi_extra=PHOTO)
async def people_like_photo(
    session: Session, chosen: Chosen, request: Request, limit: Limit = 60
) -> Json:
    """The body is the photo, which is not kept."""
    options = {"archive": session.archive, "limit": limit, **vars(chosen)}
    return Json(await run_in_threadpool(api.people, await request.body(), **options))


@router.get("/routes", response_model=list[api.Route])
def routes(session: Session) -> Json:
    return Json(api.routes(archive=session.archive))


@router.put("/routes", response_model=api.Route)
def set_route(
    session: Session, name: Annotated[str, Body()], tracks: Annotated[list[Id], Body()]
) -> Json:
    """Say that these tracks are one person. With none, the route is removed."""
    return Json(api.set_route(name, tracks, archive=session.archive))
