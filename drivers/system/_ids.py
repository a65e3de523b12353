"""New ids. A run's or a job's starts with its UTC time, so that a listing reads in order."""

import os
from datetime import UTC, datetime


def new_run_id() -> str:
    return f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{os.urandom(3).hex()}"


def new_dispatch_id() -> str:
    return f"d_{os.urandom(8).hex()}"
