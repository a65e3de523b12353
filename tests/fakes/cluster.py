"""A real Dask cluster on loopback."""

import subprocess
import sys
from contextlib import ExitStack, contextmanager

from distributed import Client


@contextmanager
def dask_cluster(folder, env=None):
    """A client, with the processes in `.workers` and `.scheduler_process`."""
    with ExitStack() as stack:

        def start(part, *words):
            common = ["--host", "127.0.0.1", "--scheduler-file", "where", "--no-dashboard"]
            words = [*common, "--dashboard-address", "127.0.0.1:0", *words]
            command = [sys.executable, "-m", f"distributed.cli.dask_{part}", *words]
            process = stack.enter_context(
                subprocess.Popen(command, cwd=folder, env=env, stderr=subprocess.DEVNULL)
            )
            stack.callback(process.kill)
            return process

        scheduler = start("scheduler", "--port", "0")
        workers = [
            start("worker", "--no-nanny", "--nthreads", "1", "--local-directory", ".")
            for _ in range(2)
        ]
        client = stack.enter_context(
            Client(scheduler_file=folder / "where", timeout=120, set_as_default=False)
        )
        client.wait_for_workers(2, timeout=120)
        client.workers, client.scheduler_process = workers, scheduler
        yield client
