"""A real `vedette serve`, on a free port of this machine."""

import http.client
import json
import subprocess
import time
from contextlib import closing, contextmanager
from urllib.parse import urlsplit

from media import VEDETTE


class Server:
    def __init__(self, link):
        self.link, self.port = link, urlsplit(link).port
        self.token = link.partition("token=")[2]

    def ask(self, method, path, body=None, **headers):
        """The reply, with its content as `data`. A header of None is left out."""
        headers = {"authorization": f"Bearer {self.token}"} | headers
        headers = {name.replace("_", "-"): value for name, value in headers.items() if value}
        if isinstance(body, dict):
            body, headers["content-type"] = json.dumps(body), "application/json"
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)) as connection:
            connection.request(method, path, body, headers)
            reply = connection.getresponse()
            reply.data = reply.read()
        return reply

    def get(self, path):
        return json.loads(self.ask("GET", f"/api/{path}").data)

    def settle(self):
        while self.get("status")["working"]:
            time.sleep(0.1)


@contextmanager
def serving(*arguments, **options):
    command = [VEDETTE, "serve", "--port", "0", "--json", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, **options) as process:
        try:
            yield Server(json.loads(process.stdout.readline())["url"])
        finally:
            process.kill()
