"""From a camera's settings to a camera that is ready to run."""

import json
import time
from dataclasses import replace
from pathlib import Path

from vedette.archive.recordings import Camera
from vedette.archive.store import Archive
from vedette.core.boxes import Box
from vedette.core.errors import UsageError
from vedette.events.kinds import UNUSUAL, Kind
from vedette.events.models import Model, add_model
from vedette.events.proposals import default_perceivers
from vedette.events.teaching import EXAMPLES
from vedette.live.alerting import KEPT_S, Spotted, Spotter
from vedette.live.camera import LiveCamera
from vedette.live.dispatch import Dispatcher
from vedette.live.folder_source import QUIET_S, FolderSource
from vedette.live.names import plain_name
from vedette.live.recordings import Ledger
from vedette.live.settings import CameraSettings
from vedette.live.stream_source import StreamSource
from vedette.perception.people.detector import Detector
from vedette.review.cameras import local_time_zone

# After a restart, this much of what another recorder wrote meanwhile is still read.
MAX_BACKLOG_S = 600.0


def add_models(cameras: list[CameraSettings], archive: Path) -> dict[Path, Model]:
    added: dict[Path, Model] = {}
    for settings in cameras:
        for file in set(settings.models) - added.keys():
            try:
                if file.stem in (other.stem for other in added):
                    raise UsageError(f"two models are called {file.stem}; rename one")
                added[file] = add_model(file, archive=archive)
            except UsageError as error:
                raise UsageError(f"{settings.where}.models: {error}") from error
    return added


def kinds_that_alert(settings: CameraSettings, scored: list[Kind]) -> list[Kind]:
    """A camera has the kinds in words or from examples, and those of its own models."""
    own_models = {None, EXAMPLES, *(path.stem for path in settings.models)}
    known = [kind for kind in scored if kind.model in own_models]
    names = dict.fromkeys(kind.name for kind in known)
    for key, given in (("kinds", settings.kinds or []), ("thresholds", list(settings.thresholds))):
        if unknown := [name for name in given if name not in names]:
            raise UsageError(
                f"{settings.where}.{key}: no kind is called {unknown[0]!r}; "
                f"there are: {', '.join(names)}"
            )
    usual = [kind.name for kind in known if kind.alerts and kind.name != UNUSUAL]
    wanted = [*usual, *settings.thresholds] if settings.kinds is None else settings.kinds
    return [
        replace(kind, threshold=settings.thresholds.get(kind.name, kind.threshold))
        for kind in known
        if kind.name in wanted
    ]


def describe(settings: CameraSettings, kinds: list[Kind]) -> str:
    listed = [f"{k.name} from {k.threshold:g}" + " (unmeasured)" * (not k.measured) for k in kinds]
    does = "would alert, in a silent trial," if settings.trial else "alerts"
    source, what = settings.address or settings.folder, ", ".join(listed) or "no incident"
    return f"{settings.name} ({source}) {does} on {what}; {settings.schedule.text}"


def cameras_by_any_name(store: Archive) -> dict[str, Camera]:
    """A camera may have been renamed since the settings were written."""
    cameras = store.cameras()
    return cameras | {old: cameras[name] for old, name in store.former_names().items()}


def set_up(
    store: Archive,
    settings: CameraSettings,
    kinds: list[Kind],
    models: list[Model],
    dispatcher: Dispatcher,
    stopped_at: float | None,
) -> LiveCamera:
    camera = cameras_by_any_name(store).get(settings.name) or Camera(
        settings.name, settings.time_zone or local_time_zone()
    )
    store.save_camera(camera := replace(camera, zone=settings.time_zone or camera.zone))
    since = max((stopped_at or time.time()) - QUIET_S, time.time() - MAX_BACKLOG_S)
    source: StreamSource | FolderSource
    if settings.address:
        read = {
            r.path for r in store.recordings(camera.name, details=False) if r.state != "waiting"
        }
        source = StreamSource(
            settings.address, store.folder / "live" / plain_name(settings.name), read
        )
    else:
        assert settings.folder
        source = FolderSource(settings.folder, settings.pattern, since)
    perceivers = default_perceivers(
        tracker=Detector() if settings.people else None, kinds={kind.name for kind in kinds}
    )
    known = [
        Spotted(kind, alert.start, alert.end, Box(*json.loads(alert.message)["box"]))
        for alert in store.alerts.between(camera.name, (stopped_at or 0) - KEPT_S, time.time())
        for kind in kinds
        if kind.name == alert.kind
    ]
    ledger = Ledger(
        store.folder, perceivers.tracker.model.identity() if perceivers.tracker else "", since
    )
    return LiveCamera(
        settings, camera, source, perceivers, Spotter(kinds, models, known), ledger, dispatcher
    )
