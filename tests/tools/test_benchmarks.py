import re
import subprocess
import sys


def test_the_benchmarks_still_run(tmp_path):
    words = ["append", "read", "capture", "--rounds", "1", "--scale", "0.001", "--folder", tmp_path]
    command = [sys.executable, "-P", "-m", "runtally.tools.benchmarks", *words]
    said = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert len(re.findall(r"[\d.]+×$", said, re.MULTILINE)) == 9
