"""Cameras have lasting ids. A name is only what users call one, and can pass to another."""

import json
import sqlite3
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from vedette.archive.rows import Table, upsert
from vedette.core.errors import UsageError
from vedette.core.jsonable import to_json
from vedette.core.zones import Polygon, Zone, polygons, zones_from

COLUMNS = "name, zone, clock_error_s, aspect, fps, zones, id, policy"


@dataclass(frozen=True)
class CameraPolicy:
    """What `watch`'s settings say of a camera's alerts. With `kinds` None, the usual ones alert."""

    kinds: tuple[str, ...] | None = None
    thresholds: Mapping[str, float] = field(default_factory=dict, hash=False)
    schedule: tuple[str, ...] = ()
    models: tuple[str, ...] = ()


@dataclass(frozen=True)
class Camera:
    """`zone` is its time zone, and `zones` are parts of its picture.

    `clock_error_s` is how far its clock runs ahead. `aspect` and `fps` override its files'.
    Without a `policy`, each kind's own threshold applies.
    """

    name: str
    zone: str
    clock_error_s: float = 0.0
    aspect: float | None = None
    fps: float | None = None
    zones: tuple[Zone, ...] = ()
    id: int = 0  # Until it is stored.
    policy: CameraPolicy | None = None

    @property
    def blackout(self) -> tuple[Polygon, ...]:
        return polygons(self.zones, "blackout")


@dataclass(frozen=True)
class Alias:
    """The camera that a folder, or a table of `watch`'s settings, of this name stands for.

    No rename changes it. `source` is a digest of where `watch` last read it from, and `time_zone`
    what its settings then said.
    """

    name: str
    camera_id: int
    source: str | None = None
    time_zone: str | None = None
    id: int | None = None


class CameraStore:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self.aliases = Table(connection, "aliases", Alias)
        self._db = connection

    def all(self) -> dict[int, Camera]:
        """By id, in the order of their names."""
        rows = self._db.execute(f"SELECT {COLUMNS} FROM cameras ORDER BY name")
        return {camera.id: camera for camera in map(_camera_from, rows)}

    def get(self, camera_id: int) -> Camera:
        query = f"SELECT {COLUMNS} FROM cameras WHERE id = ?"
        return _camera_from(self._db.execute(query, [camera_id]).fetchone())

    def called(self, name: str, any_case: bool = False) -> Camera | None:
        """The camera that has this name now."""
        query = f"SELECT {COLUMNS} FROM cameras WHERE name = CAST(? AS TEXT)"
        if row := self._db.execute(query, [name.encode(errors="replace")]).fetchone():
            return _camera_from(row)
        others = self.all().values() if any_case else ()
        return next((each for each in others if each.name.casefold() == name.casefold()), None)

    def with_alias(self, name: str) -> Camera | None:
        """The camera that this name has stood for so far, or else the one that has it now."""
        for alias in self.aliases.find(name=name):
            return self.get(alias.camera_id)
        return self.called(name)

    def matching(self, name: str) -> list[Camera]:
        """The cameras that a user may mean: `ch01` also finds `north/ch01`."""
        if camera := self.called(name):
            return [camera]
        known, wanted = self.all().values(), name.strip().casefold()
        found = [each for each in known if f"/{each.name.casefold()}".endswith(f"/{wanted}")]
        if not found:
            names = ", ".join(each.name for each in known) or "none"
            raise UsageError(f"no camera is called {name!r}; there are: {names}")
        return found

    def one(self, name: str) -> Camera:
        """For whatever changes or removes something, a name must be clear."""
        first, *others = found = self.matching(name)
        if others:
            names = ", ".join(each.name for each in found)
            raise UsageError(f"{name!r} could be any of {names}; give one's whole name")
        return first

    def save(self, camera: Camera) -> Camera:
        """Add or update a camera, and return it with its id."""
        row = vars(camera) | {"id": camera.id or None, "zones": to_json(camera.zones)}
        row["policy"] = camera.policy and to_json(camera.policy)
        camera = replace(camera, id=upsert(self._db, "cameras", row))
        if not self.aliases.find(name=camera.name):
            self.aliases.add(Alias(camera.name, camera.id))
        return camera


def _camera_from(row: tuple[Any, ...]) -> Camera:
    name, zone, clock_error_s, aspect, fps, zones, camera_id, policy = row
    if policy:
        plain = json.loads(policy).items()
        values: dict[str, Any] = {k: tuple(v) if isinstance(v, list) else v for k, v in plain}
        policy = CameraPolicy(**values)
    zones = zones_from(json.loads(zones))
    return Camera(name, zone, clock_error_s, aspect, fps, zones, camera_id, policy)
