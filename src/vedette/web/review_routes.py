"""Incidents, search and people."""

from typing import Annotated, Any

from fastapi import APIRouter, Body, Query, Request
from starlette.concurrency import run_in_threadpool

from vedette import api
from vedette.archive.annotations import Verdict
from vedette.events.incidents import VerdictFilter
from vedette.review.session import IncidentPage
from vedette.web.shared import Chosen, Id, Json, Limit, TheDesk

router = APIRouter()
PHOTO: dict[str, Any] = {"requestBody": {"content": {"image/*": {}}, "required": True}}


@router.get("/incidents", response_model=IncidentPage)
def incidents(
    desk: TheDesk,
    chosen: Chosen,
    kind: str | None = None,
    include_weak: bool = False,
    verdict: VerdictFilter | None = None,
    limit: Limit = 60,
    offset: Annotated[int, Query(ge=0, lt=2**53)] = 0,
) -> Json:
    """Alerts first, then by falling score. See /status for whether the ranking is up to date."""
    scope = chosen.camera, chosen.since, chosen.until
    return Json(desk.incidents(*scope, kind, include_weak, verdict, limit, offset))


@router.put("/incidents/{incident}/verdict", status_code=204)
def judge(
    desk: TheDesk, incident: str, verdict: Annotated[Verdict | None, Body(embed=True)] = None
) -> None:
    """Null takes the verdict back."""
    api.judge(incident, verdict, archive=desk.archive)
    desk.changed()


@router.get("/marks", response_model=list[api.Mark])
def marks(desk: TheDesk) -> Json:
    return Json(api.marks(archive=desk.archive))


@router.post("/marks", response_model=api.Mark)
def mark(
    desk: TheDesk,
    recording: Annotated[Id, Body()],
    start_s: Annotated[float, Body()],
    end_s: Annotated[float, Body()],
    kind: Annotated[str, Body()],
) -> Json:
    """Name a span. It teaches the kind of that name, or makes one."""
    made = api.mark(recording, start_s, end_s, kind, archive=desk.archive)
    desk.changed()
    return Json(made)


@router.delete("/marks/{mark}", status_code=204)
def unmark(desk: TheDesk, mark: Id) -> None:
    api.unmark(mark, archive=desk.archive)
    desk.changed()


@router.get("/search", response_model=list[api.Hit])
def search(
    desk: TheDesk, chosen: Chosen, text: str = "", like: str | None = None, limit: Limit = 40
) -> Json:
    """By `text`, or by likeness to the hit or incident whose id is `like`."""
    options = {"archive": desk.archive, "limit": limit, "index": desk.search_index, **vars(chosen)}
    return Json(api.search(text, like=like, **options))


@router.get("/people", response_model=list[api.Track])
def people(
    desk: TheDesk,
    chosen: Chosen,
    like: Annotated[list[Id] | None, Query()] = None,
    vehicles: bool = False,
    limit: Limit = 60,
) -> Json:
    """Tracks in time order, or candidates for being the person of the tracks in `like`."""
    options = {"archive": desk.archive, "limit": limit, **vars(chosen)}
    return Json(api.people(like, vehicles=vehicles, **options))


@router.post("/people/photo", response_model=list[api.Track], openapi_extra=PHOTO)
async def people_like_photo(
    desk: TheDesk, chosen: Chosen, request: Request, limit: Limit = 60
) -> Json:
    """The body is the photo, which is not kept."""
    options = {"archive": desk.archive, "limit": limit, **vars(chosen)}
    return Json(await run_in_threadpool(api.people, await request.body(), **options))


@router.get("/routes", response_model=list[api.Route])
def routes(desk: TheDesk) -> Json:
    return Json(api.routes(archive=desk.archive))


@router.put("/routes", response_model=api.Route)
def set_route(
    desk: TheDesk, name: Annotated[str, Body()], tracks: Annotated[list[Id], Body()]
) -> Json:
    """Say that these tracks are one person. With none, the route is removed."""
    return Json(api.set_route(name, tracks, archive=desk.archive))
