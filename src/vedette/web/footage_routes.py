"""Cameras, the timeline, pictures and video."""

from collections.abc import Iterator
from itertools import chain
from typing import Annotated

from fastapi import APIRouter, HTTPException, Path
from pydantic import BaseModel
from starlette.responses import Response, StreamingResponse

from vedette import api
from vedette.evidence import playback
from vedette.review.overview import Lane, Place
from vedette.web.shared import Id, Json, Session

router = APIRouter()
MAX_LISTED_PROBLEMS = 200


class CameraChange(BaseModel, extra="forbid"):
    name: str
    rename: str | None = None
    zone: str | None = None
    clock_error_s: float | None = None


@router.get("/status")
def status(session: Session) -> Json:
    """`revision` goes up when answers may have changed. `working` and `problem` say why they may
    be out of date. Each camera has the Unix times of its `first` and `last` footage.
    """
    overview = session.overview
    cameras = [
        vars(overview.cameras[name]) | {"first": first, "last": last}
        for name, (first, last) in overview.extents.items()
    ]
    return Json(
        {
            "revision": session.revision,
            "working": session.working,
            "problem": session.problem,
            "scanning": session.is_scanning,
            "watch": api.watch_status(archive=session.archive),
            "cameras": cameras,
            "kinds": [] if session.problem else session.kind_names(),
            "recordings": len(overview.coverage),
            "incomplete": sum(map(_is_incomplete, overview.coverage)),
            "poor": sum(entry.is_poor for entry in overview.coverage),
            "without_people": sum(not entry.people for entry in overview.coverage),
        }
    )


@router.get("/coverage", response_model=list[api.Coverage])
def coverage(session: Session, incomplete: bool = False, unjudged: bool = False) -> Json:
    """With `incomplete`, the first 200 files that have a gap, or missing footage before them.
    With `unjudged`, the first 200 that are too poor for some kind.
    """
    entries = session.overview.coverage
    if unjudged:  # Something that moves far away matters least.
        entries = sorted((e for e in entries if e.unjudged), key=lambda e: not e.is_poor)
    if incomplete:  # What was not read comes before what was never recorded.
        entries = sorted(filter(_is_incomplete, entries), key=lambda e: e.status == "complete")
    return Json(entries[:MAX_LISTED_PROBLEMS] if incomplete or unjudged else entries)


def _is_incomplete(entry: api.Coverage) -> bool:
    return entry.status != "complete" or entry.missing_before_s > 0


@router.patch("/cameras", response_model=api.Camera)
def set_camera(session: Session, change: CameraChange) -> Json:
    camera = api.set_camera(archive=session.archive, **change.model_dump())
    session.changed()
    return Json(camera)


@router.get("/timeline", response_model=list[Lane])
def timeline(session: Session, start: float, end: float, buckets: int = 600) -> Json:
    """Between two Unix times."""
    return Json(session.overview.lanes(start, end, buckets))


@router.get("/place", response_model=Place)
def place(session: Session, camera: str, time: float, reach_s: float = 0) -> Json:
    """The recording that holds a Unix time."""
    return Json(session.overview.place(camera, time, reach_s))


@router.get("/recordings/{recording}", response_model=playback.Playable)
def playable(session: Session, recording: Id) -> Json:
    return Json(playback.playable(recording, archive=session.archive))


@router.get("/recordings/{recording}/boxes", response_model=list[playback.TimedBoxes])
def boxes(session: Session, recording: Id, start_s: float, end_s: float) -> Json:
    return Json(playback.timed_boxes(recording, (start_s, end_s), archive=session.archive))


@router.get("/recordings/{recording}/video", response_class=StreamingResponse)
def video(session: Session, recording: Id, start_s: float, end_s: float) -> StreamingResponse:
    """Up to a minute, as fragmented H.264 MP4, sent as it is made."""
    pieces: Iterator[bytes] = playback.preview(recording, (start_s, end_s), archive=session.archive)
    # The first piece comes now, while a failure can still be a proper reply.
    return StreamingResponse(chain([next(pieces)], pieces), media_type="video/mp4")


@router.get("/thumbnails/{name}", response_class=Response)
def thumbnail(
    session: Session, name: Annotated[str, Path(pattern=r"^[a-z0-9-]{1,40}\.jpg$")]
) -> Response:
    """By the last part of a result's `thumbnail`."""
    try:
        return Response((session.thumbnails / name).read_bytes(), media_type="image/jpeg")
    except FileNotFoundError:
        raise HTTPException(404, "There is no such picture.") from None
