"""The events of one payment of 112 cents, as a client journals them."""

from datetime import UTC, datetime

from runtally.journal import events as e

T0 = datetime(2026, 3, 1, 12, tzinfo=UTC)
URL = "http://127.0.0.1:1"
ASKED = e.AdmissionRequested(
    at=T0, key="k", kind="run", host=URL, game="g", consent="flag", cents=112, host_id="h"
)
PAID = e.AdmissionAccepted(by="reply", admission_id="ha_1", cents=112)
VOID = e.AdmissionVoided(by="resolve")
REFUSED = e.AdmissionRefused(code="not_found", message="No.")
LOST = e.LossRecorded(lines=1, detail="")


def polled(state="admitted", job=None, summary=None, play=None, aggregate=None, **more):
    more = {"charged_cents": 112, "refunded_cents": 0, "settled": False} | more
    runs = (("play", play), ("aggregate_report", aggregate))
    ours = {"admission_id": "ha_1", "created_at": T0}
    return e.AdmissionPolled(
        at=T0,
        admission=e.AdmissionState(key="k", state=state, **ours, **more),
        job=job and e.JobState(job_id="j", state=job, summary_report=summary, **ours),
        runs=tuple(e.PlayState(run_id=m, module=m, state=s) for m, s in runs if s),
    )


SETTLED = polled(job="completed", summary="ready", settled=True, refunded_cents=10)
