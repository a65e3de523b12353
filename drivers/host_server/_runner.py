"""Playing one admission with the runner that `runtally play` uses, and reading back its runs."""

import os
from dataclasses import replace
from pathlib import Path

from runtally.drivers.host_server._player import Work
from runtally.drivers.host_server._playing import Playing
from runtally.drivers.play import Options, Settings
from runtally.drivers.web import SANDBOX, WebDriver
from runtally.journal import JOBS, RUNS, Journal
from runtally.projections.play import Report, Requirements, report, requirements
from runtally.projections.wallet import EXPLORER, Charge, Play, PlayLimits, Policy, limits_for, play


class AdmissionRunner:
    """`options` holds the operator's model, with its cap, base URL and rates, if there is one."""

    def __init__(self, journal: Journal, options: Options, policy: Policy) -> None:
        self._journal, self._policy = journal, policy
        # A runtally.toml could name variables, which a model would type into a client's game.
        self._options = replace(options, config=os.devnull, offline=True)
        self._settings = Settings(self._options, journal, os.environ)
        self.checked = {name: self._check(name) for name in policy.controllers}

    def unready(self) -> dict[str, str]:
        """Why a controller cannot play on this machine, for each that cannot."""
        return {name: each.refusal for name, each in self.checked.items() if each.refusal}

    def start(self, charge: Charge, archive: Path, name: str) -> Playing:
        def prepare() -> tuple[Work, PlayLimits]:
            work = Work(
                admission_id=charge.id,
                journal=self._journal.root,
                archive=archive,
                name=name,
                options=self._options_for(charge),
                needs_sandbox=self.checked[EXPLORER].has(SANDBOX),
            )
            return work, limits_for(self._policy, charge.quote)

        playing = Playing(self._journal, prepare)
        playing.start()
        return playing

    def plays(self, charge: Charge) -> dict[str, Play]:
        rates = self._settings.rates
        return {
            controller: play(
                charge, at.run_id, list(self._journal.scan(RUNS.stream(at.run_id))), rates
            )
            for controller, at in list(charge.plays.items())
            if self._journal.path(RUNS.stream(at.run_id)).exists()  # or the queue would stop here
        }

    def report(self, charge: Charge) -> Report:
        runs = [stream for stream in streams_of(charge) if RUNS.holds(stream)]
        entries = {stream: list(self._journal.scan(stream)) for stream in runs}
        return report(report_id(charge), entries, self._settings.rates)

    def _check(self, controller: str) -> Requirements:
        kind = self._settings.controller(controller)
        return requirements(self._settings.requirements(kind, driver=WebDriver()))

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
