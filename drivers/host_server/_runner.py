"""Playing one admission with the runner that `runtally play` uses, and reading back its runs."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from runtally.drivers.host_server._ledger_store import LedgerStore
from runtally.drivers.play import Options, Settings, make_plan, play_plan
from runtally.journal import JOBS, RUNS
from runtally.journal.events import Event, RunStarted, WorkAssigned
from runtally.projections.play import Report, report, requirements
from runtally.projections.wallet import EXPLORER, Charge, Play, play


class AdmissionRunner:
    """`options` holds the operator's model, with its cap, base URL and rates, if there is one."""

    def __init__(self, store: LedgerStore, options: Options, environ: Mapping[str, str]) -> None:
        self._store, self._journal, self._environ = store, store.journal, environ
        # A runtally.toml could name variables, which a model would type into a client's game.
        self._options = replace(options, config=os.devnull, offline=True)
        self._settings = Settings(self._options, self._journal, environ)

    def unready(self) -> dict[str, str]:
        """Why a controller cannot play on this machine, for each that cannot."""
        settings = self._settings
        names = filter(None, (EXPLORER, self._options.model))
        checks = {name: settings.requirements(settings.controller(name)) for name in names}
        refusals = {name: requirements(checked).refusal for name, checked in checks.items()}
        return {name: why for name, why in refusals.items() if why}

    async def play(self, charge: Charge, archive: Path, name: str) -> None:
        def assign(run_id: str, event: Event) -> None:
            if isinstance(event, RunStarted) and event.controller:
                assigned = WorkAssigned(
                    admission_id=charge.id,
                    controller=event.controller,
                    run_id=run_id,
                    job_id=event.job_id,
                )
                self._store.append(assigned)

        settings = Settings(self._options_for(charge), self._journal, self._environ)
        plan = replace(make_plan(str(archive), settings), subject=name)
        await play_plan(plan, self._journal, assign)

    def plays(self, charge: Charge) -> dict[str, Play]:
        rates = self._settings.rates
        return {
            controller: play(
                charge, at.run_id, list(self._journal.scan(RUNS.stream(at.run_id))), rates
            )
            for controller, at in charge.plays.items()
            if self._journal.path(RUNS.stream(at.run_id)).exists()  # or the queue would stop here
        }

    def report(self, charge: Charge) -> Report:
        runs = [stream for stream in streams_of(charge) if RUNS.holds(stream)]
        entries = {stream: list(self._journal.scan(stream)) for stream in runs}
        return report(report_id(charge), entries, self._settings.rates)

    def _options_for(self, charge: Charge) -> Options:
        order, lines = charge.quote.order, charge.quote.lines
        model = next((name for name in order.controllers if name != EXPLORER), None)
        if model not in (None, self._options.model):
            raise LookupError(f"it no longer plays with {model}")
        cap_cents = sum(line.cents for line in lines if line.kind == "model")
        return replace(
            self._options,
            model=model,
            base_url=self._options.base_url if model else None,
            compare=EXPLORER if model and EXPLORER in order.controllers else None,
            steps=order.steps,
            record_video=order.record_video,
            confirm_seconds=0,  # The quote is for play alone.
            max_minutes=max(line.seconds or 0 for line in lines) / 60,
            max_usd=f"{cap_cents}e-2" if model else None,
        )


def streams_of(charge: Charge) -> list[str]:
    plays = charge.plays.values()
    jobs = {JOBS.stream(each.job_id) for each in plays if each.job_id}
    return sorted({*jobs, *(RUNS.stream(each.run_id) for each in plays)})


def report_id(charge: Charge) -> str:
    """The job's id if there is one, and else the only run's."""
    return streams_of(charge)[0].partition("/")[2]
