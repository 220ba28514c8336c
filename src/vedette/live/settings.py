"""What a cameras.toml says."""

import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from vedette.archive.cameras import CameraPolicy
from vedette.core.errors import UsageError
from vedette.core.schedule import parse_schedule
from vedette.core.settings_files import (
    LISTED,
    FilePath,
    Flag,
    SettingError,
    SettingsTable,
    Text,
    Texts,
    any_case,
    must_be,
    number,
    one_of,
    validated,
)
from vedette.core.tables import check_name, label_name, read_text, read_toml
from vedette.core.time_zones import find_time_zone
from vedette.live.address import Address, parse_address

MAX_FILE_BYTES, MAX_CAMERAS, MAX_PASSWORD_BYTES = 1_000_000, 1000, 1000
WEB = ("https", "http")

# It may hold a password, which `repr` must not show.
Secret = Annotated[Text | None, Field(repr=False)]
SecretPath = Annotated[FilePath | None, Field(repr=False)]


def _address(table: SettingsTable, key: str, schemes: Sequence[str], prefix: str) -> Address | None:
    if (text := getattr(table, key)) is None:
        return None
    try:
        return parse_address(text, schemes, _password(table, prefix), "")
    except UsageError as error:
        raise SettingError(str(error).strip(), key) from None


def _password(table: SettingsTable, prefix: str) -> str | None:
    keys = f"{prefix}password_env", f"{prefix}password_file"
    variable, file = (getattr(table, key, None) for key in keys)
    if variable is not None and file:
        raise SettingError(f"and {keys[1]} are both given; keep one", keys[0])
    if variable is not None:
        if not (password := os.environ.get(variable.removeprefix("$"))):
            raise SettingError("must name an environment variable that is set", keys[0])
        return password
    try:
        return file and read_text(file, MAX_PASSWORD_BYTES, may_be_empty=True).rstrip("\r\n")
    except UsageError:  # Its message would show a password that was typed here by mistake.
        raise SettingError("must name a small, readable text file", keys[1]) from None


def _time_zone(name: str) -> str:
    try:
        return find_time_zone(name)
    except UsageError as error:
        raise SettingError(f": {error}") from None


def _schedule(entries: tuple[str, ...]) -> tuple[str, ...]:
    try:
        parse_schedule(entries, "")
    except UsageError as error:
        raise SettingError(str(error)) from None
    return entries


def _kind_names(texts: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(label_name(kind) for text in texts for kind in text.split(","))


class CameraSettings(SettingsTable):
    """It has a `url` or a `folder`. With `kinds` None, the usual ones alert."""

    url: Secret = None
    password_env: Secret = None
    password_file: SecretPath = None
    folder: FilePath | None = None
    pattern: Text = "*"
    kinds: Annotated[Texts, AfterValidator(_kind_names)] | None = None
    thresholds: Annotated[
        dict[str, Annotated[float, number(0.001, 1)]], BeforeValidator(any_case)
    ] = Field(default_factory=dict)
    models: Annotated[tuple[FilePath, ...], LISTED, must_be('a list such as ["one", "two"]')] = ()
    schedule: Annotated[Texts, AfterValidator(_schedule)] = ()
    time_zone: Annotated[Text, AfterValidator(_time_zone)] | None = None
    people: Flag = False
    trial: Flag = False
    down_after_s: Annotated[float, number(3, 86400)] | None = None
    frozen_after_s: Annotated[float, number(0, 86400)] = 10.0

    @cached_property
    def address(self) -> Address | None:
        return _address(self, "url", ("rtsp", "rtsps", "http", "https"), "")

    @property
    def patience_s(self) -> float:
        """How long nothing may arrive."""
        return self.down_after_s or (60.0 if self.folder else 8.0)

    @property
    def policy(self) -> CameraPolicy:
        models = tuple(path.stem for path in self.models)
        return CameraPolicy(self.kinds, self.thresholds, self.schedule, models)

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if (self.url is None) == (self.folder is None):
            raise SettingError('needs either url = "rtsp://…" or folder = "/path/to/recordings"')
        _ = self.address
        return self


def _topic(text: str) -> str:
    if not (topic := text.strip("/")) or not topic.isprintable() or set(topic) & set("#+"):
        raise SettingError('must be like "home/vedette", with no # or +')
    return topic


class AlertSettings(SettingsTable):
    webhook: Secret = None
    webhook_password_env: Secret = None
    webhook_password_file: SecretPath = None
    heartbeat: Secret = None
    repeat_s: Annotated[float, number(0, 86400)] = 0.0
    mqtt: Secret = None
    mqtt_password_env: Secret = None
    mqtt_password_file: SecretPath = None
    mqtt_topic: Annotated[Text, AfterValidator(_topic)] = "vedette"

    @cached_property
    def addresses(self) -> dict[str, Address | None]:
        """Of the `webhook`, the `mqtt` broker and the `heartbeat`."""
        schemes = {"webhook": WEB, "mqtt": ("mqtt", "mqtts"), "heartbeat": WEB}
        return {key: _address(self, key, allowed, f"{key}_") for key, allowed in schemes.items()}

    @model_validator(mode="after")
    def _has_good_addresses(self) -> Self:
        _ = self.addresses
        return self


class RetentionSettings(SettingsTable):
    days: Annotated[float, number(0.01, 36500)] = 14.0
    gigabytes: Annotated[float, number(0.001, 1e6)] = 20.0
    video: Annotated[str, one_of(("alerts", "all"))] = "alerts"


class StatusSettings(SettingsTable):
    host: Text = "127.0.0.1"
    port: Annotated[float, number(1, 65535)] = 8421


def _by_name(tables: object) -> dict[str, Any]:
    """A camera's name keeps its case."""
    any_case(tables)
    assert isinstance(tables, dict)
    return {check_name(name, "a camera"): table for name, table in tables.items()}


class WatchSettings(SettingsTable):
    cameras: Annotated[dict[str, CameraSettings], BeforeValidator(_by_name)] = Field(
        default_factory=dict
    )
    alerts: AlertSettings = Field(default_factory=AlertSettings)
    retention: RetentionSettings = Field(default_factory=RetentionSettings)
    status: StatusSettings | None = None

    @model_validator(mode="after")
    def _has_cameras(self) -> Self:
        if not 0 < len(self.cameras) <= MAX_CAMERAS:
            raise SettingError(
                f'needs 1 to {MAX_CAMERAS:,} cameras, each like [cameras.hall] with url = "rtsp://…"'
            )
        return self


def read_settings(path: Path) -> WatchSettings:
    return validated(WatchSettings, read_toml(path, MAX_FILE_BYTES), path)
