"""A network camera, as the files that a recorder process writes into the archive."""

import json
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from vedette.core.zones import Polygon
from vedette.live.address import Address
from vedette.video.recorder import Order

FILE_S = 600.0
# A recorder that says nothing for this long hangs, whatever its own timeouts promise.
HUNG_S = 12.0
STARTING_S = 4.0


class StreamSource:
    """`error` says why there is no connection, and `heard_at` when a packet last came."""

    is_own = True

    def __init__(self, address: Address, folder: Path, unread: list[Path]) -> None:
        self.folder, self.error = folder, ""
        self._reported_at, self._must_restart = time.monotonic(), False
        self.heard_at = time.monotonic() + STARTING_S
        self._address, self._writing = address, ""
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        # What a crash left unread comes first.
        self._waiting = list(unread)
        self._process: subprocess.Popen[str] | None = None
        self._blackout: tuple[Polygon, ...] = ()

    def tend(self, blackout: tuple[Polygon, ...]) -> None:
        """Call it often. It starts the recorder, and starts it again when needed."""
        if self._process and time.monotonic() - self._reported_at > HUNG_S:
            self.error = "it sends nothing"
        elif self._process and blackout == self._blackout and not self._must_restart:
            return
        self.close()
        self._must_restart = False
        self._blackout, self._reported_at = blackout, time.monotonic()
        self._process = process = subprocess.Popen(
            [sys.executable, "-P", "-m", "vedette.video.recorder"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,  # FFmpeg's messages can hold the address.
            text=True,
            start_new_session=True,
        )
        assert process.stdin
        order = Order(self._address.secret_url(), str(self.folder), FILE_S, blackout)
        print(json.dumps(asdict(order)), file=process.stdin, flush=True)
        self._listener = threading.Thread(target=self._listen, args=[process], daemon=True)
        self._listener.start()

    def _listen(self, process: "subprocess.Popen[str]") -> None:
        for line in process.stdout or ():
            news, self._reported_at = json.loads(line), time.monotonic()
            if "packets" in news:
                self.heard_at, self.error = time.monotonic(), ""
            if "writing" in news:
                self._writing, self.error = news["writing"] or "", news["error"] or ""
                self._waiting += [self.folder / self._writing] * bool(self._writing)
        self._writing, self.error = "", self.error or "its recorder stopped"

    def next_file(self) -> Path | None:
        return self._waiting.pop(0) if self._waiting else None

    def give_up(self, path: Path) -> None:
        """Its reading has failed, so what comes next needs a new file."""
        self._must_restart |= self.is_growing(path)

    def close_early(self, path: Path) -> None:
        """If the recorder is writing this file, it starts a new one at the next keyframe."""
        if self.is_growing(path) and self._process and self._process.stdin:
            with suppress(OSError):
                print(path.name, file=self._process.stdin, flush=True)

    def is_growing(self, path: Path) -> bool:
        return path == self.folder / self._writing

    def close(self) -> None:
        if process := self._process:
            self._process = None
            process.kill()
            self._listener.join()
            with suppress(OSError), process:
                pass
