"""Three writers on a disk that can fail or lose power at any call, against a simple model:
an event whose append returned is in the stream, at its seq, for ever."""

import itertools
from collections import Counter
from contextlib import suppress

import pytest
from hypothesis import Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from fakes.disk import Halted, SimulatedDisk
from fakes.length import LONG
from runtally.journal import DamagedJournal, Journal, Problem, RuntallyError, WriteFailed
from runtally.journal._salvage import salvage
from runtally.journal.events import NoteAdded

STREAM = "runs/a"
WRITERS = st.integers(0, 2)
# Which call from now: any at all, or one of those on which most depends.
MOMENTS = st.tuples(st.sampled_from(range(1, 41)), st.none()) | st.tuples(
    st.integers(1, 3), st.sampled_from(["sync", "sync", "write", "truncate"])
)


def journal_on(disk):
    journal = Journal("/game/journal", environ={})
    journal._disk = disk
    return journal


class Simulation(RuleBasedStateMachine):
    def __init__(self, kind_of_disk, counts):
        super().__init__()
        self.kind_of_disk, self.counts = kind_of_disk, counts
        self.writers, self.busy = {}, set()
        self.sent, self.promised, self.evidence = set(), {}, {}

    @initialize(disk_seed=st.integers(0, 2**32))
    def start(self, disk_seed):
        self.disk = self.kind_of_disk(disk_seed)
        self.journal = journal_on(self.disk)

    @rule(who=WRITERS, events=st.integers(1, 3))
    def append(self, who, events):
        self._survive(lambda: self._append(who, events))

    @rule(who=WRITERS, moment=MOMENTS, what=st.sampled_from(["fail", "halt"]))
    def append_into_a_fault(self, who, moment, what):
        self.disk.plan(moment[0], what, moment[1])
        for events in (3, 1, 2):
            self.append(who, events)

    @rule(who=WRITERS, moment=MOMENTS)
    def plan_another_writer(self, who, moment):
        self.disk.plan(moment[0], lambda: who in self.busy or self._append(who, 1), moment[1])

    @rule(moment=MOMENTS)
    def plan_a_failure(self, moment):
        self.disk.plan(moment[0], "fail", moment[1])

    @rule(data=st.binary(min_size=1, max_size=200))
    def keep_evidence(self, data):
        self._survive(lambda: self.evidence.update({self.journal.keep_evidence(data, "png"): data}))

    @rule()
    def cut_the_power_at_rest(self):
        self._restart(power_cut=True)

    def teardown(self):
        if hasattr(self, "disk"):
            self._restart(power_cut=True)
            # With no more faults, there is always a way to go on.
            assert self._append(0, 1) or self._append(0, 1)

    def _append(self, who, events):
        texts = [f"{len(self.sent) + n}:" + "x" * self.disk.random.randrange(150) for n in range(3)]
        self.sent.update(texts)
        self.busy.add(who)
        try:
            writer = self.writers[who] = self.writers.get(who) or self.journal.writer(STREAM)
            stored = writer.extend(NoteAdded(text=text) for text in texts[:events])
        except RuntallyError as error:
            self.counts[error.code] += 1
            if error.code != "write_failed" or "reopened" in str(error):
                self.writers.pop(who, None)
            if isinstance(error, DamagedJournal):
                with suppress(RuntallyError):
                    self.counts["salvages"] += bool(salvage(self.journal, STREAM))
            return False
        finally:
            self.busy.discard(who)
        self.promised.update(
            {event.seq: event for event in stored if event.seq not in self.promised}
        )
        assert all(self.promised[event.seq] is event for event in stored), "a seq was given twice"
        self.counts["acknowledged"] += len(stored)
        return True

    def _survive(self, work):
        try:
            with suppress(RuntallyError):
                work()
        except Halted:
            power_cut = self.disk.random.random() < 0.8
            self.counts["power cuts" if power_cut else "kills"] += 1  # those in the midst of work
            self._restart(power_cut)

    def _restart(self, power_cut):
        self.disk.restart(power_cut=power_cut)
        self.writers.clear()
        exists = self.disk.exists(self.journal.path(STREAM))
        entries = list(self.journal.scan(STREAM)) if exists else []
        # Not only there, but ahead of any hole: no acknowledged event ever needs a salvage.
        whole = itertools.takewhile(lambda entry: not isinstance(entry, Problem), entries)
        found = {event.seq: event for event in whole}
        assert {seq: found.get(seq) for seq in self.promised} == self.promised, "an event is lost"
        texts = [entry.text for entry in entries if isinstance(entry, NoteAdded)]
        assert len(set(texts)) == len(texts) and self.sent.issuperset(texts)
        for name, data in self.evidence.items():
            path = self.journal.evidence_path(name)
            assert self.disk.exists(path) and self.disk.read(path).read() == data, (
                "evidence is lost"
            )


def simulate(kind_of_disk, power_cuts, phases=tuple(Phase)):
    counts = Counter()
    limits = settings(max_examples=25, stateful_step_count=40, phases=phases, derandomize=False)
    while counts["power cuts"] < power_cuts:
        machine = seed(counts.total())(lambda: Simulation(kind_of_disk, counts))
        run_state_machine_as_test(machine, settings=settings(limits, report_multiple_bugs=False))
    return counts


@pytest.mark.timeout(1800)
def test_no_acknowledged_event_is_lost():
    counts = simulate(SimulatedDisk, 10_000 if LONG else 500)
    print(dict(counts))
    reached = ("acknowledged", "salvages", "kills", "write_failed", "outcome_unknown")
    assert all(counts[what] for what in reached)


@pytest.mark.parametrize("call", ["sync", "sync_folder"])
def test_the_simulation_fails_when_a_sync_is_taken_out(call):
    careless = type("Careless", (SimulatedDisk,), {call: lambda self, _: None})
    with pytest.raises(AssertionError, match="is lost"):
        simulate(careless, 600, phases=[Phase.generate])


def test_folders_that_a_killed_writer_made_are_synced_by_the_next():
    for calls, disk_seed in itertools.product(range(1, 16), range(8)):
        disk = SimulatedDisk(disk_seed)
        journal = journal_on(disk)
        disk.plan(calls, "halt")
        with pytest.raises(Halted):
            journal.writer(STREAM)
        disk.restart(power_cut=False)
        promised = journal.writer(STREAM).append(NoteAdded(text="a"))
        disk.restart(power_cut=True)
        assert promised in journal.read(STREAM)


def reopen_after_a_failed_sync(disk):
    """Whether an event that was acknowledged after the reopening survives a power cut."""
    journal = journal_on(disk)
    with journal.writer(STREAM) as writer, pytest.raises(WriteFailed, match="Outcome unknown"):
        disk.plan(1, "fail", only="sync")
        writer.append(NoteAdded(text="x" * 300))
    try:
        writer = journal.writer(STREAM)
    except DamagedJournal:
        salvage(journal, STREAM)
        writer = journal.writer(STREAM)
    promised = writer.append(NoteAdded(text="after"))
    disk.restart(power_cut=True)
    entries = list(journal.scan(STREAM))
    return promised in entries and not any(isinstance(entry, Problem) for entry in entries)


def test_reopening_after_a_failed_sync_believes_the_disk_and_not_the_cache():
    trusting = type("Trusting", (SimulatedDisk,), {"drop_cache": lambda self, _: None})
    assert all(reopen_after_a_failed_sync(SimulatedDisk(n)) for n in range(40))
    assert not all(reopen_after_a_failed_sync(trusting(n)) for n in range(40))


@pytest.mark.parametrize("what", ["fail", "halt"])
def test_a_salvage_stopped_at_any_call_is_whole_or_absent(what):
    outcomes = Counter()
    for calls in range(1, 60):
        disk = SimulatedDisk(calls)
        journal = journal_on(disk)
        with journal.writer(STREAM) as writer:
            writer.extend(NoteAdded(text=text) for text in "abc")
        original = journal.path(STREAM)
        damaged = disk.read(original).read().replace(b'"text":"b"', b'"text":"B"')
        file = disk.open(original)
        disk.truncate(file, 0)
        while written := damaged[disk.stat(file)[1] :]:
            disk.write(file, written)
        disk.sync(file)

        disk.plan(calls, what)
        done = None
        with suppress(Halted, RuntallyError):
            done = salvage(journal, STREAM)
        disk.restart(power_cut=True)
        superseded = journal.path(STREAM) != original
        outcomes[superseded] += 1
        assert superseded or not done
        assert bool(salvage(journal, STREAM)) != superseded
        assert [event.type for event in journal.read(STREAM)][1:] == [
            *("note.added", "loss.recorded", "note.added", "stream.salvaged")
        ]
        assert disk.read(original).read() == damaged
    assert outcomes[True] and outcomes[False]
