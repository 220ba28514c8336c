"""The public names. Use them as `vedette.scan`, and so on."""

from vedette.analysis.alerts import Alert, acknowledge, alerts
from vedette.analysis.cameras import cameras, set_camera
from vedette.analysis.detecting.incidents import Incident, incidents
from vedette.analysis.detecting.kinds import Kind, kinds
from vedette.analysis.detecting.models import Model, add_model, models, remove_model
from vedette.analysis.detecting.unusual import cameras_warming_up
from vedette.analysis.doctor import Finding, doctor
from vedette.analysis.export.evidence import export
from vedette.analysis.export.labels import export_labels
from vedette.analysis.finding.people import Track, people
from vedette.analysis.finding.search import Hit, search
from vedette.analysis.finding.search_index import SearchIndex
from vedette.analysis.forget import ForgetReport, forget
from vedette.analysis.offline import fetch_models
from vedette.analysis.reviewing.routes import Route, routes, set_route
from vedette.analysis.reviewing.verdicts import Mark, judge, mark, marks, unmark
from vedette.analysis.scanning.coverage import Coverage, coverage
from vedette.analysis.scanning.scan import ScanReport, refresh, scan
from vedette.analysis.training.evaluate_actions import ActionEvaluation, evaluate_actions
from vedette.analysis.training.evaluate_anomaly import AnomalyEvaluation, evaluate_anomaly
from vedette.analysis.training.evaluate_incidents import IncidentEvaluation, evaluate_incidents
from vedette.analysis.training.evaluate_online import OnlineEvaluation, evaluate_online
from vedette.analysis.training.evaluate_reid import ReidEvaluation, evaluate_reid
from vedette.analysis.training.predict import predict
from vedette.analysis.training.predictions import PredictedSpan, VideoPrediction
from vedette.analysis.training.tracking import TrackingEvaluation, evaluate_tracking, export_tracks
from vedette.analysis.training.train import train
from vedette.analysis.watch_status import CameraStatus, WatchStatus, watch_status
from vedette.analysis.zones import ZoneTrial, set_zones, try_zones
from vedette.archive.records import Camera
from vedette.boxes import Box
from vedette.errors import UsageError, VedetteError
from vedette.learning.model_file import ModelInfo
from vedette.learning.online.stream import OnlineStep, OnlineStream
from vedette.live.watch import send_test_alert, watch
from vedette.progress import Progress
from vedette.spans import Gap
from vedette.zones import Zone

__all__ = [
    "ActionEvaluation",
    "Alert",
    "AnomalyEvaluation",
    "Box",
    "Camera",
    "CameraStatus",
    "Coverage",
    "Finding",
    "ForgetReport",
    "Gap",
    "Hit",
    "Incident",
    "IncidentEvaluation",
    "Kind",
    "Mark",
    "Model",
    "ModelInfo",
    "OnlineEvaluation",
    "OnlineStep",
    "OnlineStream",
    "PredictedSpan",
    "Progress",
    "ReidEvaluation",
    "Route",
    "ScanReport",
    "SearchIndex",
    "Track",
    "TrackingEvaluation",
    "UsageError",
    "VedetteError",
    "VideoPrediction",
    "WatchStatus",
    "Zone",
    "ZoneTrial",
    "acknowledge",
    "add_model",
    "alerts",
    "cameras",
    "cameras_warming_up",
    "coverage",
    "doctor",
    "evaluate_actions",
    "evaluate_anomaly",
    "evaluate_incidents",
    "evaluate_online",
    "evaluate_reid",
    "evaluate_tracking",
    "export",
    "export_labels",
    "export_tracks",
    "fetch_models",
    "forget",
    "incidents",
    "judge",
    "kinds",
    "mark",
    "marks",
    "models",
    "people",
    "predict",
    "refresh",
    "remove_model",
    "routes",
    "scan",
    "search",
    "send_test_alert",
    "set_camera",
    "set_route",
    "set_zones",
    "train",
    "try_zones",
    "unmark",
    "watch",
    "watch_status",
]
