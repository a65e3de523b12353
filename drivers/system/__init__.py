"""This machine: new ids, processes, settings and optional packages."""

from runtally.drivers.system._extras import extra
from runtally.drivers.system._ids import new_dispatch_id, new_run_id
from runtally.drivers.system._processes import is_alive, started_ms, this_runner
from runtally.drivers.system._settings import is_loopback, observe, observe_rules, require_found
