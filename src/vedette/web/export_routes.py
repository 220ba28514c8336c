"""What leaves the archive, and what it forgets."""

from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Literal

from fastapi import APIRouter
from pydantic import BaseModel
from starlette.responses import StreamingResponse

from vedette import api
from vedette.archive import read_archive
from vedette.web.shared import Id, Json, Session

router = APIRouter()


class ExportOrder(BaseModel, extra="forbid"):
    items: list[str]
    format: Literal["zip", "csv"] = "zip"
    blur: bool = False


class ForgetOrder(BaseModel, extra="forbid"):
    camera: str | None = None
    since: str | None = None
    until: str | None = None
    tracks: list[Id] = []


@router.post("/export", response_class=StreamingResponse)
def export(session: Session, order: ExportOrder) -> StreamingResponse:
    """`items` are ids of incidents or hits, or names like `track-7` and `mark-3`."""
    name = f"vedette-{datetime.now():%Y%m%d-%H%M%S}.{order.format}"
    options = {"archive": session.archive, "blur": order.blur}
    return _download(session.archive, name, lambda out: api.export(out, order.items, **options))  # type: ignore[arg-type]


@router.post("/export/labels", response_class=StreamingResponse)
def export_labels(session: Session) -> StreamingResponse:
    """Verdicts and marks, in the layouts that `train` reads."""
    name = "vedette-labels.zip"
    return _download(
        session.archive, name, lambda out: api.export_labels(out, archive=session.archive)
    )


def _download(archive: Path, name: str, write: Callable[[Path], Path]) -> StreamingResponse:
    # The open file outlives its name, so nothing is left behind however the download ends.
    with read_archive(archive) as store, store.scratch() as scratch:
        file = write(scratch / name).open("rb")
    return StreamingResponse(
        iter(lambda: file.read(2**20), b""),
        media_type="text/csv" if name.endswith(".csv") else "application/zip",
        headers={"Content-Disposition": f'attachment; filename="{name}"'},
    )


@router.post("/forget", response_model=api.ForgetReport)
def forget(session: Session, order: ForgetOrder) -> Json:
    report = api.forget(archive=session.archive, **order.model_dump())
    session.changed()
    return Json(report)
