import subprocess
import sys

FIRST_CALLS_AT_ONCE = """
import builtins, threading, time
from vedette.perception.runtime import openvino

# OpenVINO imports NumPy as it sets itself up. A slow import holds that moment open.
fast_import = builtins.__import__
builtins.__import__ = lambda *arguments: time.sleep(0.05) or fast_import(*arguments)
for _ in range(2):
    threading.Thread(target=openvino.Type.f32.to_dtype).start()
"""


def test_workers_that_make_their_first_call_at_once_do_not_deadlock():
    finished = subprocess.run([sys.executable, "-c", FIRST_CALLS_AT_ONCE], timeout=60)
    assert finished.returncode == 0
