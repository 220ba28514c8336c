"""Gather the settings of perception. Each group is defined beside the code that it tunes."""

from dataclasses import dataclass, field

from vedette.perception.change import ChangeSettings
from vedette.perception.clocks import ClockSettings
from vedette.perception.follow_up import FollowUpSettings
from vedette.perception.gate import GateSettings
from vedette.perception.pace import PaceSettings
from vedette.perception.people.schedule import ScheduleSettings
from vedette.perception.people.tracker import TrackerSettings
from vedette.perception.regions import RegionSettings
from vedette.perception.scenes import SceneSettings
from vedette.perception.visibility import VisibilitySettings
from vedette.perception.windows import WindowSettings


@dataclass(frozen=True)
class PerceptionSettings:
    """All that can be tuned, in the order of the pipeline. `Perceivers` carries it.

    For example, `PerceptionSettings(regions=RegionSettings(max_regions=1))` encodes only the
    strongest region of each window. The versions that are stored with results stand for the
    defaults, so a change to a default needs a new `VERSION` in `moments` or `people.tracks`.
    """

    change: ChangeSettings = field(default_factory=ChangeSettings)
    clocks: ClockSettings = field(default_factory=ClockSettings)
    gate: GateSettings = field(default_factory=GateSettings)
    windows: WindowSettings = field(default_factory=WindowSettings)
    regions: RegionSettings = field(default_factory=RegionSettings)
    visibility: VisibilitySettings = field(default_factory=VisibilitySettings)
    pace: PaceSettings = field(default_factory=PaceSettings)
    scenes: SceneSettings = field(default_factory=SceneSettings)
    follow_up: FollowUpSettings = field(default_factory=FollowUpSettings)
    schedule: ScheduleSettings = field(default_factory=ScheduleSettings)
    tracker: TrackerSettings = field(default_factory=TrackerSettings)


DEFAULT_SETTINGS = PerceptionSettings()
