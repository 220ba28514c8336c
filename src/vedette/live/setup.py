"""Apply `watch`'s settings to the archive's cameras, at its start and as they change."""

import hashlib
import logging
import re
from dataclasses import replace
from pathlib import Path

from vedette.archive import Archive
from vedette.archive.cameras import Alias, Camera
from vedette.core.errors import UsageError
from vedette.core.schedule import parse_schedule
from vedette.core.time_zones import local_time_zone
from vedette.events.kinds import EXAMPLES, Kind
from vedette.events.models import add_model
from vedette.events.policy import Policy
from vedette.events.scorers import Scorers
from vedette.ingest.registry import register_unread_video
from vedette.live.settings import CameraSettings

SECRETS = re.compile(r"(pass\w*|pwd|token|secret|key)=[^&/]*", re.I)

log = logging.getLogger(__name__)


def apply_settings(
    store: Archive, file: Path, cameras: dict[str, CameraSettings]
) -> dict[str, Camera]:
    """Give each table its camera, with the table's policy. A mistake changes no camera."""
    _add_models(file, cameras, store.folder)
    register_unread_video(store)  # While each folder's name still means the camera that filled it.
    with store.transaction():
        found = {name: _camera_for(store, name, settings) for name, settings in cameras.items()}
        names: dict[int, str] = {}
        for name, camera in found.items():
            if (other := names.setdefault(camera.id, name)) != name:
                raise UsageError(
                    f"{file}: [cameras.{other}] and [cameras.{name}] are both the archive's camera "
                    f"{camera.name!r}; give one table another name"
                )
        found = {name: _updated(store, name, found[name], own) for name, own in cameras.items()}
        known = Scorers(store).kinds
        for name, settings in cameras.items():
            _check_kinds(f"{file}: cameras.{name}", settings, known)
    return found


def _add_models(file: Path, cameras: dict[str, CameraSettings], archive: Path) -> None:
    added: set[Path] = set()
    for name, settings in cameras.items():
        for model in set(settings.models) - added:
            try:
                if model.stem in (other.stem for other in added):
                    raise UsageError(f"two models are called {model.stem}; rename one")
                add_model(model, archive=archive)
                added.add(model)
            except UsageError as error:
                raise UsageError(f"{file}: cameras.{name}.models: {error}") from error


def _camera_for(store: Archive, name: str, settings: CameraSettings) -> Camera:
    """A table keeps its camera through any rename, unless it has been retitled to follow one."""
    cameras, source = store.cameras, _source_of(settings)
    choices = [
        each for each in (cameras.with_alias(name), cameras.called(name, any_case=True)) if each
    ]
    same_source = [c for c in choices if cameras.aliases.find(camera_id=c.id, source=source)]
    for camera in same_source + choices:
        return camera
    return store.cameras.save(Camera(name, settings.time_zone or local_time_zone()))


def _source_of(settings: CameraSettings) -> str:
    address = settings.address
    place = (
        (address, SECRETS.sub("", address.rest)) if address else (settings.folder, settings.pattern)
    )
    return hashlib.sha256(ascii([*map(str, place)]).encode()).hexdigest()[:8]


def _updated(store: Archive, name: str, camera: Camera, settings: CameraSettings) -> Camera:
    """The time zone is the one that was set last, be it in the file or on the page."""
    aliases, wanted = store.cameras.aliases, settings.time_zone
    said_before = {each.time_zone for each in aliases.find(camera_id=camera.id)}
    if wanted and wanted != camera.zone:
        if wanted in said_before:
            log.warning(
                "%s keeps the time zone %s, which was set after its settings said %s",
                *(camera.name, camera.zone, wanted),
            )
        else:
            log.warning("%s: the time zone changes from %s to %s", camera.name, camera.zone, wanted)
            camera = replace(camera, zone=wanted)
    if any(each.camera_id != camera.id for each in aliases.find(name=name)):
        log.warning("%s now means another camera, also in the rules of kinds.toml", name)
    aliases.update_all([each.id for each in aliases.find(camera_id=camera.id)], time_zone=None)
    aliases.add(Alias(name, camera.id, _source_of(settings), wanted))
    return store.cameras.save(replace(camera, policy=settings.policy))


def _check_kinds(where: str, settings: CameraSettings, known: list[Kind]) -> None:
    """A camera has the kinds in words, rules or examples, and those of its own models."""
    own_models = {None, EXAMPLES, *settings.policy.models}
    names = dict.fromkeys(kind.name for kind in known if kind.model in own_models)
    for key, given in (("kinds", settings.kinds or ()), ("thresholds", settings.thresholds)):
        for unknown in (name for name in given if name not in names):
            raise UsageError(
                f"{where}.{key}: no kind is called {unknown!r}; there are: {', '.join(names)}"
            )


def describe(
    camera: Camera, settings: CameraSettings, alerting: dict[Kind, Policy], is_trial: bool
) -> str:
    listed = [
        f"{kind.name} from {policy.threshold:g}" + " (unmeasured)" * (not kind.measured)
        for kind, policy in alerting.items()
    ]
    does = "would alert, in a silent trial," if is_trial else "alerts"
    source, what = settings.address or settings.folder, ", ".join(listed) or "no incident"
    return (
        f"{camera.name} ({source}) {does} on {what}; {parse_schedule(settings.schedule, '').text}"
    )
