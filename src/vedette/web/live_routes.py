"""Alerts and zones."""

from typing import Annotated

from fastapi import APIRouter, Body, HTTPException, Path
from starlette.responses import FileResponse, Response

from vedette import api
from vedette.archive.alerts import clip_of
from vedette.review.zones import camera_picture
from vedette.web.shared import Json, Limit, Session

router = APIRouter()
AlertId = Annotated[str, Path(pattern=r"^[a-z0-9]{1,40}$")]
Name = Annotated[str, Body()]
Zones = Annotated[list[api.Zone], Body()]


@router.get("/alerts", response_model=list[api.Alert])
def alerts(session: Session, camera: str | None = None, limit: Limit = 60) -> Json:
    """Newest first."""
    return Json(api.alerts(archive=session.archive, camera=camera, limit=limit))


@router.post("/alerts/{alert}/acknowledge", status_code=204)
def acknowledge(session: Session, alert: AlertId) -> None:
    """`all` stands for every alert."""
    api.acknowledge(alert, archive=session.archive)


@router.get("/alerts/{alert}/clip", response_class=FileResponse)
def clip(session: Session, alert: AlertId) -> FileResponse:
    if not (path := clip_of(session.archive, alert)):
        raise HTTPException(404, "There is no such clip.")
    return FileResponse(path, filename=path.name)


@router.get("/cameras/picture", response_class=Response)
def picture(session: Session, camera: str) -> Response:
    return Response(camera_picture(camera, archive=session.archive), media_type="image/jpeg")


@router.put("/cameras/zones", response_model=api.Camera)
def set_zones(session: Session, camera: Name, zones: Zones) -> Json:
    changed = api.set_zones(camera, zones, archive=session.archive)
    session.changed()
    return Json(changed)


@router.post("/cameras/zones/trial", response_model=api.ZoneTrial)
def try_zones(session: Session, camera: Name, zones: Zones) -> Json:
    """What these zones would have done to the alerts of the camera's last day."""
    return Json(api.try_zones(camera, zones, archive=session.archive))
