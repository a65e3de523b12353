"""Options that several commands take, so that each is spelled and explained once.

`statements` is imported by its own name, because it loads every statement reader.
"""

from runtally.tools.options._flags import (
    base_url,
    date_order_and_decimal,
    fail_on,
    game,
    host_and_game,
    journal_and_json,
    journal_or_url_and_json,
    no_cache,
    only_journal,
    period,
    play_settings,
    rate_file,
    rates,
    scheduler,
    together,
    wants_json,
    yes,
)
from runtally.tools.options._types import COUNT, FILE, cents, day, seq_or_time, time
