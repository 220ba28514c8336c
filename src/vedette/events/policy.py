"""For one camera and kind: the threshold, the schedule and whether it alerts.

Lists, live alerts and zone trials all ask here, so they agree.
"""

from dataclasses import dataclass
from datetime import datetime
from zoneinfo import ZoneInfo

from vedette.archive.cameras import Camera
from vedette.core.schedule import Schedule, parse_schedule
from vedette.events.kinds import EXAMPLES, Kind

ALWAYS = Schedule()


@dataclass(frozen=True)
class Policy:
    threshold: float
    alerts: bool
    schedule: Schedule = ALWAYS

    def may_alert(self, start: float, end: float, time_zone: str) -> bool:
        """Whether an incident between these Unix times alerts, if it reaches the threshold."""
        if not (self.alerts and self.schedule.spans):
            return self.alerts
        times = (datetime.fromtimestamp(time, ZoneInfo(time_zone)) for time in (start, end))
        return any(map(self.schedule.holds, times))


def policy_for(camera: Camera, kind: Kind) -> Policy:
    """The kind's own, unless `watch`'s settings for the camera say otherwise."""
    if (own := camera.policy) is None:
        return Policy(kind.threshold, kind.alerts)
    is_usual = kind.alerts or kind.name in own.thresholds
    is_wanted = is_usual if own.kinds is None else kind.name in own.kinds
    return Policy(
        own.thresholds.get(kind.name, kind.threshold),
        is_wanted and kind.model in (None, EXAMPLES, *own.models),
        parse_schedule(own.schedule, "schedule"),
    )
