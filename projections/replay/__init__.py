"""Post-mortems: the diagnosis, the timeline, slides and the difference of two runs."""

from runtally.projections.replay._descriptions import describe_step, ending_words
from runtally.projections.replay._diff import Diff, diff
from runtally.projections.replay._filter import Cut, TimelineFilter, is_after
from runtally.projections.replay._post_mortem import PostMortem, belonging, post_mortem
from runtally.projections.replay._recording import Again, Recording, RecordingFold
from runtally.projections.replay._side_by_side import Look, is_shared, side_by_side
from runtally.projections.replay._steps import screen_of, script_of, slides
from runtally.projections.replay._timeline import LiveTimeline, TimelineEntry
