"""The public names. Use them as `vedette.scan`, and so on."""

from vedette.analysis.cameras import cameras, set_camera
from vedette.analysis.coverage import Coverage, coverage
from vedette.analysis.evaluate_incidents import IncidentEvaluation, evaluate_incidents
from vedette.analysis.incidents import Incident, incidents
from vedette.analysis.kinds import Kind, kinds
from vedette.analysis.scan import ScanReport, scan
from vedette.archive.records import Camera
from vedette.boxes import Box
from vedette.errors import UsageError, VedetteError
from vedette.progress import Progress
from vedette.spans import Gap

__all__ = [
    "Box",
    "Camera",
    "Coverage",
    "Gap",
    "Incident",
    "IncidentEvaluation",
    "Kind",
    "Progress",
    "ScanReport",
    "UsageError",
    "VedetteError",
    "cameras",
    "coverage",
    "evaluate_incidents",
    "incidents",
    "kinds",
    "scan",
    "set_camera",
]
