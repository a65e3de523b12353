"""What happens to the processes of one machine when the work does not simply end."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest

from runtally.drivers.reading._workers import each_stream

# One stream's work fails or never ends, while the other worker has nothing left to do.
PROGRAM = """
import os, pathlib, sys, threading, time
from runtally.drivers.reading import _workers
from runtally.drivers.reading._sources import Source

class Unloadable:
    def __reduce__(self):
        return int, ("not a number",)

def work(source):
    if source.stream == "a":
        return None
    match sys.argv[1]:
        case "fail":
            return list(source.scan())
        case "unpicklable":
            return lambda: None
        case "unloadable":
            return Unloadable()
        case "large":
            threading.Timer(float(sys.argv[2]), os._exit, [1]).start()
            return bytes(200 << 20)
    print(os.getpid(), flush=True)
    time.sleep(600)

if __name__ == "__main__":
    _workers.MIN_POOL_BYTES, _workers.usable_cores = 0, lambda: 2
    streams = [Source("a", pathlib.Path(__file__)), Source("b", pathlib.Path("gone"))]
    try:
        _workers.each_stream(work, streams)
    except BaseException as error:
        print(type(error).__name__, getattr(error, "code", ""))
"""


@pytest.fixture
def start(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    started = []

    def start(*how):
        started.append(
            subprocess.Popen(
                [sys.executable, "program.py", *how],
                cwd=tmp_path,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                start_new_session=True,
                # A test run in the background inherits an ignored SIGINT.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )
        )
        return started[-1]

    yield start
    for process in started:
        with process, suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


def said(process):
    """It returns only once every worker is gone too, since they hold the same pipe."""
    return process.communicate(timeout=20)[0].split()


def test_an_error_in_a_worker_keeps_its_class_and_code(start):
    assert said(start("fail")) == ["BadInput", "unreadable"]


def test_work_that_cannot_travel_fails_even_where_no_pool_is_needed():
    with pytest.raises(Exception, match="local object"):
        each_stream(lambda source: None, [])


@pytest.mark.parametrize("how", ["unpicklable", "unloadable"])
def test_an_answer_that_cannot_travel_is_an_error(start, how):
    assert said(start(how))[0] in ("AttributeError", "PicklingError", "ValueError")


@pytest.mark.parametrize("after_s", ["0.05", "0.15", "0.3"])
def test_a_worker_that_dies_while_it_answers_does_not_hang_the_pool(start, after_s):
    assert said(start("large", after_s)) in ([], ["RuntallyError", "worker_failed"])


def test_ctrl_c_stops_every_worker_without_a_word(start):
    process = start("hang")
    process.stdout.readline()
    while any(w.status() == psutil.STATUS_RUNNING for w in psutil.Process(process.pid).children()):
        time.sleep(0.01)
    os.killpg(process.pid, signal.SIGINT)
    assert said(process) == ["KeyboardInterrupt"]


def test_a_killed_worker_is_an_error_of_ours(start):
    process = start("hang")
    os.kill(int(process.stdout.readline()), signal.SIGKILL)
    assert said(process) == ["RuntallyError", "worker_failed"]


def test_no_worker_outlives_a_killed_command(start):
    process = start("hang")
    process.stdout.readline()
    process.kill()
    assert said(process) == []
