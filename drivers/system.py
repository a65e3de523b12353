"""This machine: new ids, processes, ports, optional packages, and the state of settings.

Only the state of a setting comes out of here, never its value.
"""

import os
import socket
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from ipaddress import ip_address
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from runtally.journal import BadInput
from runtally.journal.events import (
    Condition,
    Observation,
    RequirementsChecked,
    ResourceAcquired,
    Rule,
    Runner,
)
from runtally.projections import billing
from runtally.projections.providers import PROVIDERS

if TYPE_CHECKING:
    from psutil import Process

# The kernel's idea of when it booted moves a little when the clock is set.
_START_TOLERANCE_MS = 2000
_ON = ("1", "true", "yes", "on")


def new_run_id() -> str:
    """A run's or a job's id starts with its UTC time, so that a listing reads in order."""
    return f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{os.urandom(3).hex()}"


def new_dispatch_id() -> str:
    return f"d_{os.urandom(8).hex()}"


def started_ms(process: "Process") -> int:
    """With its id, this tells a process from a later one that has the same id."""
    return round(process.create_time() * 1000)


def started_tick(pid: int) -> str | None:
    """Linux works out `started_ms` from the present time, so only this survives a clock's step."""
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        after_name = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
        return f"{boot}:{int(after_name[19])}"
    except (OSError, IndexError):
        return None


def is_same(process: "Process", recorded: Runner | ResourceAcquired, tolerance_ms: int = 0) -> bool:
    """Whether this is the recorded process, and not a later one with its id."""
    if recorded.started_tick and recorded.started_tick == started_tick(process.pid):
        return True
    then = recorded.started_ms
    return then is not None and abs(started_ms(process) - then) <= tolerance_ms


def this_runner() -> Runner:
    import psutil

    return Runner(
        machine=socket.gethostname(),
        pid=os.getpid(),
        started_ms=started_ms(psutil.Process()),
        started_tick=started_tick(os.getpid()),
    )


def is_alive(runner: Runner | None) -> bool | None:
    """None when this machine cannot tell."""
    if runner is None or runner.machine != socket.gethostname():
        return None
    import psutil  # Reading commands need it only for a run that has not ended.

    try:
        process = psutil.Process(runner.pid)
        same = is_same(process, runner, _START_TOLERANCE_MS)
        return same and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
    except psutil.AccessDenied:
        return None


def observe(name: str, environ: Mapping[str, str]) -> Observation:
    if name not in environ:
        return Observation(name=name, state="unset")
    value = environ[name].strip().lower()
    if not value:
        return Observation(name=name, state="blank")
    if any(name in provider.cloud_switches for provider in PROVIDERS):
        return Observation(name=name, state="on" if value in _ON else "off")
    if name == billing.SETTING:
        if value in billing.MODES:
            return Observation(name=name, state="set", word=value)
        return Observation(name=name, state="unrecognised")
    is_url = name.endswith("_BASE_URL") or any(name == p.url_variable for p in PROVIDERS)
    if is_url and is_loopback(value):
        return Observation(name=name, state="set", word="loopback")
    return Observation(name=name, state="set")


def observe_rules(rules: list[Rule], environ: Mapping[str, str]) -> RequirementsChecked:
    """The rules, with the state of each setting that they name."""
    names = dict.fromkeys(c.name for rule in rules for way in rule.ways for c in way)
    seen = tuple(observe(name, environ) for name in names)
    return RequirementsChecked(rules=tuple(rules), observations=seen)


def require_found(name: str, found: bool, why: str, **rule: Any) -> RequirementsChecked:
    """A requirement for something other than a setting, such as a program."""
    way = (Condition(name=name, accepts=("found",)),)
    return RequirementsChecked(
        rules=(Rule(name=name, ways=(way,), why=why, **rule),),
        observations=(Observation(name=name, state="found" if found else "unset"),),
    )


def is_loopback(url: str) -> bool:
    try:
        return is_loopback_host(urlsplit(url.strip()).hostname or "")
    except ValueError:
        return False


def is_loopback_host(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


def listen(name: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in name else socket.AF_INET
    try:
        listener = socket.create_server((name, port), family=family)
    except OSError as error:
        raise BadInput(
            f"Cannot listen on port {port} of {name} ({error.strerror}). Give another --port."
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(listener: socket.socket) -> str:
    name, port = listener.getsockname()[:2]
    return f"http://[{name}]:{port}" if ":" in name else f"http://{name}:{port}"


def extra(module: str, name: str, needed_for: str) -> ModuleType:
    """Import a package that is installed only with one of runtally's extras."""
    try:
        return import_module(module)
    except ImportError as error:
        raise BadInput(
            f"{needed_for} needs the extra `{name}`, as in runtally[{name}]. "
            f"From runtally's folder, run: pip install '.[{name}]'",
            code="extra_missing",
        ) from error


def file_stamp(path: Path | str) -> object:
    """It changes whenever the file does. None if there is no such file."""
    with suppress(OSError):
        status = os.stat(path)
        return str(path), status.st_ino, status.st_size, status.st_ctime_ns
    return None


@cache
def code_stamps(packages: tuple[str, ...]) -> list[object]:
    """Of these packages' source files, without importing the packages."""
    specs = filter(None, map(find_spec, packages))
    tops = (top for spec in specs for top in spec.submodule_search_locations or ())
    found = (f"{at}/{name}" for top in tops for at, _, names in os.walk(top) for name in names)
    return [file_stamp(file) for file in sorted(found) if file.endswith(".py")]


def saved_prices() -> Path:
    """Where `runtally prices update` keeps what it fetched."""
    home = os.environ.get("XDG_DATA_HOME") or os.path.expanduser("~/.local/share")
    return Path(home, "runtally", "prices.json")
