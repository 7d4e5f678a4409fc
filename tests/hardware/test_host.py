import struct
import subprocess
import sys

GO = """
import sys
from adp_hardware import host
host._WAKE_UP_LATENCY = sys.argv[1]
host.go_real_time(1)
"""


def test_a_real_time_process_asks_for_cores_that_do_not_sleep(tmp_path):
    device = tmp_path / "latency"
    device.touch()
    subprocess.run([sys.executable, "-c", GO, device], check=True)
    assert struct.unpack("i", device.read_bytes()) == (0,)


def test_it_goes_on_where_it_may_not_ask(tmp_path):
    assert subprocess.run([sys.executable, "-c", GO, tmp_path / "no" / "latency"]).returncode == 0
