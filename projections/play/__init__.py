"""What a playtest may spend and what it found."""

from runtally.projections.play._budget import Budget, JobBudget, least_cap_usd
from runtally.projections.play._cues import (
    WORD,
    Cue,
    Part,
    Say,
    counterparts,
    is_code,
    quiet_s,
    recorded_parts,
    reworded,
    screen_words,
    scripted_parts,
    word_after,
)
from runtally.projections.play._finding import SEVERITIES, Finding
from runtally.projections.play._identity import (
    ID_DIGITS,
    finding_id,
    gist,
    stable_title,
    without_ports,
)
from runtally.projections.play._reach import reach_words
from runtally.projections.play._replays import (
    Actions,
    Reproduction,
    can_shrink,
    obstacle,
    recurrences,
    reproduction,
    types_a_password,
    why_unplayable,
)
from runtally.projections.play._report import (
    MAX_WORDS_CHARS,
    Report,
    RunReport,
    findings,
    findings_in,
    report,
    shortened,
)
from runtally.projections.play._requirements import (
    Requirements,
    all_required,
    recorded_requirements,
    requirements,
)
from runtally.projections.play._shrinking import shortcuts, smaller
from runtally.projections.play._steps import (
    RESTART,
    LostStart,
    Step,
    StepCounter,
    action_words,
    is_loss,
    script,
    steps,
)
from runtally.projections.play._stops import early_stop
from runtally.projections.play._tape import TapeItem, note_hints, note_id, tape_items
from runtally.projections.play._together import first_seen, shared_reproduction, with_old_codes
