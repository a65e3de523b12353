"""The program that plays one admission. The host starts it, and gives it its work on stdin.

It writes one line of JSON for each run that starts, and one for a fault outside any run.
"""

import os
import pickle
import sys
import threading
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from runtally.drivers.play import Options, Plan, Settings, make_plan, play_now
from runtally.drivers.web import SANDBOX, WebDriver
from runtally.journal import Journal, Refused
from runtally.journal.events import Event, RunStarted, WorkAssigned
from runtally.projections.play import requirements

Message = WorkAssigned | str


@dataclass(frozen=True, kw_only=True)
class Work:
    admission_id: str
    journal: Path
    archive: Path
    name: str
    options: Options
    needs_sandbox: bool


def plan_for(work: Work, journal: Journal) -> Plan:
    # Other drivers run their target as a program, so none may be asked about an upload.
    plan = make_plan(str(work.archive), Settings(work.options, journal, os.environ), WebDriver())
    if work.needs_sandbox and not requirements(plan.specs[0].requirements).has(SANDBOX):
        raise Refused("Chromium's sandbox worked when the host started, and now it does not.")
    return replace(plan, subject=work.name)


def main() -> None:
    work: Work = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_die_with_the_host, daemon=True).start()

    def assign(run_id: str, event: Event) -> None:
        if isinstance(event, RunStarted) and event.controller:
            _tell(
                WorkAssigned(
                    admission_id=work.admission_id,
                    controller=event.controller,
                    run_id=run_id,
                    job_id=event.job_id,
                )
            )

    try:
        journal = Journal(work.journal)
        with suppress(KeyboardInterrupt):  # The host asked it to stop.
            play_now(plan_for(work, journal), journal, assign)
    except Exception as error:
        _tell(journal.scrub(str(error) or repr(error))[:500])
        sys.exit(1)


def _tell(message: Message) -> None:
    os.write(sys.stdout.fileno(), msgspec.json.encode(message) + b"\n")


def _die_with_the_host() -> None:
    """Or a game would play on with nobody to hold it to its limits."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


if __name__ == "__main__":
    main()
