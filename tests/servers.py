"""Real servers on loopback: mediamtx fed by ffmpeg, mosquitto, a webhook, and `vedette watch`."""

import base64
import hashlib
import json
import os
import socket
import subprocess
import threading
import time
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from conftest import program
from media import VEDETTE
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

import vedette

# mediamtx itself refuses a colon.
PASSWORD = "p@ss!w/o?r#d%20 &'\"<x>[1]+=;é"
MEDIAMTX = """
rtspAddress: 127.0.0.1:{port}
rtspTransports: [tcp]
rtmp: no
hls: no
webrtc: no
srt: no
readTimeout: 60s
authInternalUsers:
  - {{user: any, permissions: [action: publish]}}
  - {{user: viewer, pass: "sha256:{digest}", permissions: [action: read]}}
paths: {{all_others: {{}}}}
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def until(condition, within_s=60):
    deadline = time.monotonic() + within_s
    while not (result := condition()):
        assert time.monotonic() < deadline, f"waited {within_s} s"
        time.sleep(0.05)
    return result


def is_open(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True


class Process:
    def __init__(self, *command, port=None, **options):
        self.command, self.port, self._options = [*map(str, command)], port, options

    def start(self):
        quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        self.process = subprocess.Popen(self.command, **quiet | self._options)
        until(lambda: not self.port or is_open(self.port))
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()


class Receiver:
    """`messages` holds each alert that was posted, with the time at which it `arrived`."""

    def __init__(self):
        self.port, self.messages, self.beats, self.status = free_port(), [], 0, 200

    def start(self):
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                message = json.loads(self.rfile.read(int(self.headers["content-length"])))
                if self.path == "/beat":
                    receiver.beats += 1
                elif receiver.status == 200:
                    receiver.messages.append(message | {"arrived": time.time()})
                self.send_response(receiver.status)
                self.end_headers()

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", self.port), Handler)
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()
        return self

    def kill(self):
        self._server.shutdown()
        self._server.server_close()

    def of(self, kind, camera=None):
        return [m for m in self.messages if m["kind"] == kind and camera in (None, m["camera"])]


class Site(ExitStack):
    """Everything that it starts ends with it."""

    def __init__(self, folder):
        super().__init__()
        self.folder, self.log, self.published = folder, folder / "watch.log", []
        self.hook, self.status_port = self.run(Receiver()), free_port()

    def run(self, server):
        self.callback(server.start().kill)
        return server

    def start_rtsp(self):
        digest = base64.b64encode(hashlib.sha256(PASSWORD.encode()).digest()).decode()
        (settings := self.folder / "mediamtx.yml").write_text(
            MEDIAMTX.format(port=(port := free_port()), digest=digest)
        )
        self.rtsp = self.run(Process(program("mediamtx"), settings, port=port, cwd=self.folder))

    def start_broker(self):
        port, settings = free_port(), self.folder / "mosquitto.conf"
        settings.write_text(f"listener {port} 127.0.0.1\nallow_anonymous true\n")
        self.broker = self.run(Process(program("mosquitto"), "-c", settings, port=port))
        self.client = client = Client(CallbackAPIVersion.VERSION2)
        client.reconnect_delay_set(0.05, 0.05)
        client.on_connect = lambda *_: client.subscribe("#")
        client.on_message = lambda _, __, m: self.published.append(
            (m.topic, m.payload, time.time())
        )
        client.connect("127.0.0.1", port)
        client.loop_start()
        self.callback(client.loop_stop)

    def by_mqtt(self, kind):
        alerts = (
            json.loads(text) | {"arrived": at}
            for topic, text, at in self.published
            if topic.endswith("/alert")
        )
        return [alert for alert in alerts if alert["kind"] == kind]

    def play(self, video, name="hall", *before):
        target = [
            "-f",
            "rtsp",
            "-rtsp_transport",
            "tcp",
            f"rtsp://127.0.0.1:{self.rtsp.port}/{name}",
        ]
        return self.run(
            Process(program("ffmpeg"), "-re", *before, "-i", video, "-c", "copy", *target)
        )

    def camera(self, name="hall"):
        url = f"rtsp://viewer@127.0.0.1:{self.rtsp.port}/{name}"
        return f'[cameras.{name}]\nurl = "{url}"\npassword_env = "CAMERA_PASSWORD"\n'

    def watch(self, cameras, *arguments, alerts=""):
        hook = f"http://127.0.0.1:{self.hook.port}"
        alerts += f'\nwebhook = "{hook}/alert"\nheartbeat = "{hook}/beat"\n'
        alerts += (
            f'mqtt = "mqtt://127.0.0.1:{self.broker.port}"\n' if hasattr(self, "broker") else ""
        )
        self.settings = self.folder / "cameras.toml"
        self.settings.write_text(
            f"{cameras}\n[alerts]{alerts}\n[status]\nport = {self.status_port}"
        )
        log, environment = (
            self.enter_context(self.log.open("a")),
            os.environ | {"CAMERA_PASSWORD": PASSWORD},
        )
        command = VEDETTE, "watch", self.settings, *arguments
        return self.run(Process(*command, stdout=log, stderr=log, env=environment))


def first_alert(folder, model, kind):
    """Watch a folder from Python, with a trained model, until it raises this kind."""
    for video in folder.glob("*.mp4"):
        video.touch()
    (settings := folder / "cameras.toml").write_text(
        f"[cameras.a]\nfolder = '.'\nmodels = '{model}'"
    )
    stop, raised = threading.Event(), []

    def note(alert):
        if alert["kind"] in (kind, "camera_failing", "camera_down"):
            raised.append(alert)
            stop.set()

    vedette.watch(settings, archive=folder.parent / "watched", stop=stop, on_alert=note)
    assert raised[0]["kind"] == kind, raised
    return raised[0]
