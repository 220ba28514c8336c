"""What a cameras.toml says."""

from dataclasses import dataclass
from pathlib import Path

from vedette.core.errors import UsageError
from vedette.core.schedule import Schedule, parse_schedule
from vedette.core.settings_files import Section
from vedette.core.tables import check_name, label_name, read_toml
from vedette.live.address import Address
from vedette.review.cameras import find_time_zone

MAX_FILE_BYTES, MAX_CAMERAS = 1_000_000, 1000
CAMERA_KEYS = (
    *("url", "password_env", "password_file", "folder", "pattern", "kinds", "thresholds", "models"),
    *("schedule", "time_zone", "people", "trial", "down_after_s", "frozen_after_s"),
)
ALERT_KEYS = (
    *("webhook", "webhook_password_env", "webhook_password_file", "heartbeat", "repeat_s"),
    *("mqtt", "mqtt_password_env", "mqtt_password_file", "mqtt_topic"),
)
WEB = ("https", "http")


@dataclass(frozen=True)
class CameraSettings:
    """It has an `address` or a `folder`. With `kinds` None, the usual ones alert."""

    name: str
    where: str
    address: Address | None
    folder: Path | None
    pattern: str
    kinds: list[str] | None
    thresholds: dict[str, float]
    models: list[Path]
    schedule: Schedule
    time_zone: str | None
    people: bool
    trial: bool
    down_after_s: float
    frozen_after_s: float


@dataclass(frozen=True)
class AlertSettings:
    webhook: Address | None
    mqtt: Address | None
    mqtt_topic: str
    heartbeat: Address | None
    repeat_s: float


@dataclass(frozen=True)
class Retention:
    days: float
    gigabytes: float
    keeps_all_video: bool


@dataclass(frozen=True)
class WatchSettings:
    cameras: list[CameraSettings]
    alerts: AlertSettings
    retention: Retention
    status_at: tuple[str, int] | None


def read_settings(path: Path) -> WatchSettings:
    file = Section(
        path, "", read_toml(path, MAX_FILE_BYTES), ("cameras", "alerts", "retention", "status")
    )
    listed = file.section("cameras", None)
    if not 0 < len(listed.names) <= MAX_CAMERAS:
        raise UsageError(
            f'{path} needs 1 to {MAX_CAMERAS:,} cameras, each like [cameras.hall] with url = "rtsp://…"'
        )
    cameras = [
        _camera(check_name(name, "a camera"), listed.where(key), listed.section(key, CAMERA_KEYS))
        for key, name in listed.names.items()
    ]
    status = file.section("status", ("host", "port"))
    place = status.text("host", "127.0.0.1"), int(status.number("port", 8421, 1, 65535))
    return WatchSettings(
        cameras,
        _alerts(file.section("alerts", ALERT_KEYS)),
        _retention(file.section("retention", ("days", "gigabytes", "video"))),
        place if "status" in file else None,
    )


def _camera(name: str, where: str, table: Section) -> CameraSettings:
    if ("url" in table) == ("folder" in table):
        raise UsageError(f'{where} needs either url = "rtsp://…" or folder = "/path/to/recordings"')
    thresholds = table.section("thresholds", None)
    try:
        zone = find_time_zone(table.text("time_zone")) if "time_zone" in table else None
    except UsageError as error:
        raise UsageError(f"{table.where('time_zone')}: {error}") from None
    kinds = [label_name(kind) for text in table.texts("kinds") for kind in text.split(",")]
    return CameraSettings(
        name=name,
        where=where,
        address=table.address("url", ("rtsp", "rtsps", "http", "https")),
        folder=table.path(table.text("folder")) if "folder" in table else None,
        pattern=table.text("pattern", "*"),
        kinds=kinds if "kinds" in table else None,
        thresholds={kind: thresholds.number(kind, 0, 0.001, 1) for kind in thresholds.names},
        models=[table.path(text) for text in table.texts("models")],
        schedule=parse_schedule(table.texts("schedule"), table.where("schedule")),
        time_zone=zone,
        people=table.flag("people"),
        trial=table.flag("trial"),
        down_after_s=table.number("down_after_s", 60 if "folder" in table else 8, 3, 86400),
        frozen_after_s=table.number("frozen_after_s", 10, 0, 86400),
    )


def _alerts(table: Section) -> AlertSettings:
    topic = table.text("mqtt_topic", "vedette").strip("/")
    if not topic or not topic.isprintable() or set(topic) & set("#+"):
        raise UsageError(f'{table.where("mqtt_topic")} must be like "home/vedette", with no # or +')
    return AlertSettings(
        webhook=table.address("webhook", WEB, "webhook_"),
        mqtt=table.address("mqtt", ("mqtt", "mqtts"), "mqtt_"),
        mqtt_topic=topic,
        heartbeat=table.address("heartbeat", WEB, "heartbeat_"),
        repeat_s=table.number("repeat_s", 0, 0, 86400),
    )


def _retention(table: Section) -> Retention:
    if (video := table.text("video", "alerts").lower()) not in ("alerts", "all"):
        raise UsageError(f'{table.where("video")} must be "alerts" or "all"')
    days, gigabytes = (
        table.number("days", 14, 0.01, 36500),
        table.number("gigabytes", 20, 0.001, 1e6),
    )
    return Retention(days, gigabytes, video == "all")
