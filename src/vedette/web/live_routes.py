"""Alerts and zones."""

from typing import Annotated

from fastapi import APIRouter, Body, HTTPException, Path
from starlette.responses import FileResponse, Response

from vedette import api
from vedette.live.alerts import clip_of
from vedette.review.zones import camera_picture
from vedette.web.shared import Json, Limit, TheDesk

router = APIRouter()
AlertId = Annotated[str, Path(pattern=r"^[a-z0-9]{1,40}$")]
Name = Annotated[str, Body()]
Zones = Annotated[list[api.Zone], Body()]


@router.get("/alerts", response_model=list[api.Alert])
def alerts(desk: TheDesk, camera: str | None = None, limit: Limit = 60) -> Json:
    """Newest first."""
    return Json(api.alerts(archive=desk.archive, camera=camera, limit=limit))


@router.post("/alerts/{alert}/acknowledge", status_code=204)
def acknowledge(desk: TheDesk, alert: AlertId) -> None:
    """`all` stands for every alert."""
    api.acknowledge(alert, archive=desk.archive)


@router.get("/alerts/{alert}/clip", response_class=FileResponse)
def clip(desk: TheDesk, alert: AlertId) -> FileResponse:
    if not (path := clip_of(desk.archive, alert)):
        raise HTTPException(404, "There is no such clip.")
    return FileResponse(path, filename=path.name)


@router.get("/cameras/picture", response_class=Response)
def picture(desk: TheDesk, camera: str) -> Response:
    return Response(camera_picture(camera, archive=desk.archive), media_type="image/jpeg")


@router.put("/cameras/zones", response_model=api.Camera)
def set_zones(desk: TheDesk, camera: Name, zones: Zones) -> Json:
    changed = api.set_zones(camera, zones, archive=desk.archive)
    desk.changed()
    return Json(changed)


@router.post("/cameras/zones/trial", response_model=api.ZoneTrial)
def try_zones(desk: TheDesk, camera: Name, zones: Zones) -> Json:
    """What these zones would have done to the alerts of the camera's last day."""
    return Json(api.try_zones(camera, zones, archive=desk.archive))
