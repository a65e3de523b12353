"""Reading what a post-mortem shows: its streams, live or past, and its frames."""

from runtally.drivers.replay._follow import follow
from runtally.drivers.replay._frames import pictures
from runtally.drivers.replay._recordings import find_story, recordings
