"""Scan on a two-node Ray cluster, and kill a worker midway. Run it in a network namespace.

python two_nodes.py ARCHIVE FOOTAGE...
"""

import os
import secrets
import subprocess
import sys
import tempfile
from pathlib import Path

import vedette

RAY = Path(sys.executable).with_name("ray")
HEAD = "10.0.0.1"


def start_nodes(scratch):
    for command in (
        "link set lo up",
        f"addr add {HEAD}/8 dev lo",
        "addr add 10.0.0.2/8 dev lo",
        "route add default dev lo",
    ):
        subprocess.run(["ip", *command.split()], check=True)
    os.environ.update(
        RAY_AUTH_MODE="token",
        RAY_AUTH_TOKEN=secrets.token_hex(),
        RAY_USAGE_STATS_ENABLED="0",
        RAY_TMPDIR=scratch,
    )
    start = [RAY, "start", "--num-cpus=1", "--object-store-memory=100000000"]
    subprocess.run(
        [*start, "--head", "--include-dashboard=false", f"--node-ip-address={HEAD}"], check=True
    )
    subprocess.run([*start, f"--address={HEAD}:6379", "--node-ip-address=10.0.0.2"], check=True)


def busy_workers():
    """The process namespace is its own too, so these can only be this cluster's."""
    commands = Path("/proc").glob("[0-9]*/cmdline")
    return [
        int(path.parent.name) for path in commands if path.read_bytes().startswith(b"ray::_work")
    ]


def main():
    killed = []

    def kill_once(progress):
        if progress.done and not killed:
            killed.extend(busy_workers())
            for pid in killed:
                os.kill(pid, 9)

    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as scratch:
        start_nodes(scratch)
        vedette.scan(
            sys.argv[2:],
            archive=sys.argv[1],
            zone="UTC",
            cluster=f"{HEAD}:6379",
            on_progress=kill_once,
        )
    print(f"killed {len(killed)}")


if __name__ == "__main__":
    main()
