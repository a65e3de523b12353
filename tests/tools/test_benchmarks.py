import re
import subprocess
import sys

from fakes.length import slow

pytestmark = slow


def test_the_benchmarks_still_run(tmp_path):
    words = ["append", "read", "capture", "--rounds", "1", "--scale", "0.001", "--folder", tmp_path]
    command = [sys.executable, "-P", "-m", "runtally.tools.benchmarks", *words]
    said = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert len(re.findall(r"[\d.]+×$", said, re.MULTILINE)) == 9


def test_the_benchmarks_of_a_long_history_still_run(tmp_path):
    words = [
        "long",
        "history",
        "imports",
        "--rounds",
        "1",
        "--scale",
        "0.001",
        "--folder",
        tmp_path,
    ]
    command = [sys.executable, "-P", "-m", "runtally.tools.benchmarks", *words]
    said = subprocess.check_output(command, text=True)
    assert len(re.findall(r"[\d.]+×$", said, re.MULTILINE)) == 10


def test_the_benchmark_of_logs_runs_without_its_peer(tmp_path):
    words = ["logs", "--rounds", "1", "--scale", "0.001", "--folder", tmp_path]
    command = [sys.executable, "-P", "-m", "runtally.tools.benchmarks", *words]
    said = subprocess.check_output(command, env={"PATH": str(tmp_path)}, text=True)
    assert len(re.findall(r"[\d.]+ s$", said, re.MULTILINE)) == 2


def test_the_sites_benchmark_still_runs(tmp_path):
    words = ["view", "--rounds", "1", "--scale", "0.001", "--folder", tmp_path]
    command = [sys.executable, "-P", "-m", "runtally.tools.benchmarks", *words]
    said = subprocess.check_output(command, text=True)
    assert len(re.findall(r"[\d.]+×$", said, re.MULTILINE)) == 12


def test_the_gateways_benchmark_runs_without_its_peer(tmp_path):
    words = ["gateway", "--rounds", "1", "--scale", "0.01", "--folder", tmp_path]
    command = [sys.executable, "-P", "-m", "runtally.tools.benchmarks", *words]
    said = subprocess.check_output(command, env={"PATH": str(tmp_path)}, text=True)
    assert "nothing to compare with" in said and said.count("5 streams open") == 2
