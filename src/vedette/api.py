"""The public names. Use them as `vedette.scan`, and so on."""

from vedette.archive.cameras import Camera, CameraPolicy
from vedette.archive.watch_status import CameraStatus, WatchStatus, watch_status
from vedette.core.boxes import Box
from vedette.core.errors import UsageError, VedetteError
from vedette.core.progress import Progress
from vedette.core.spans import Gap
from vedette.core.zones import Zone
from vedette.events.evaluation import IncidentEvaluation, evaluate_incidents
from vedette.events.incidents import Incident, incidents, silenced_incidents
from vedette.events.kind_files import kinds
from vedette.events.kinds import Kind
from vedette.events.models import Model, add_model, models, remove_model
from vedette.events.unusual import cameras_warming_up
from vedette.evidence.export import export
from vedette.evidence.forget import ForgetReport, forget
from vedette.evidence.labels import export_labels
from vedette.evidence.tracks import export_tracks
from vedette.ingest.coverage import Coverage, Unjudged, coverage
from vedette.ingest.scan import ScanReport, refresh, scan
from vedette.live.alerts import Alert, acknowledge, alerts
from vedette.live.watch import send_test_alert, watch
from vedette.maintenance.backup import BackupReport, backup
from vedette.maintenance.doctor import Finding, doctor
from vedette.maintenance.offline import fetch_models
from vedette.retrieval.people import Track, people
from vedette.retrieval.search import Hit, search
from vedette.retrieval.search_index import SearchIndex
from vedette.review.annotations import Mark, judge, mark, marks, unmark
from vedette.review.cameras import cameras, set_camera
from vedette.review.routes import Route, routes, set_route
from vedette.review.zones import ZoneTrial, set_zones, try_zones
from vedette.tasks.actions.evaluation import ActionEvaluation, evaluate_actions
from vedette.tasks.model_file import ModelInfo
from vedette.tasks.online.evaluation import OnlineEvaluation, evaluate_online
from vedette.tasks.online.stream import OnlineStep, OnlineStream
from vedette.tasks.predictions import PredictedSpan, VideoPrediction
from vedette.tasks.reid.evaluation import ReidEvaluation, evaluate_reid
from vedette.tasks.tracking.evaluation import TrackingEvaluation, evaluate_tracking
from vedette.training.evaluate_anomaly import AnomalyEvaluation, evaluate_anomaly
from vedette.training.predict import predict
from vedette.training.train import train

__all__ = [
    "ActionEvaluation",
    "Alert",
    "AnomalyEvaluation",
    "BackupReport",
    "Box",
    "Camera",
    "CameraPolicy",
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
    "Unjudged",
    "UsageError",
    "VedetteError",
    "VideoPrediction",
    "WatchStatus",
    "Zone",
    "ZoneTrial",
    "acknowledge",
    "add_model",
    "alerts",
    "backup",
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
    "silenced_incidents",
    "train",
    "try_zones",
    "unmark",
    "watch",
    "watch_status",
]
