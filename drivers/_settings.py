"""What state a setting is in. Only states come out of here, never values."""

from collections.abc import Mapping

from runtally.drivers.models._endpoint import is_loopback
from runtally.journal.events import Observation
from runtally.projections._play import _billing as billing

_ON = ("1", "true", "yes", "on")


def observe(name: str, environ: Mapping[str, str]) -> Observation:
    if name not in environ:
        return Observation(name=name, state="unset")
    value = environ[name].strip().lower()
    if not value:
        return Observation(name=name, state="blank")
    if name in billing.SWITCHES:
        return Observation(name=name, state="on" if value in _ON else "off")
    if name == billing.SETTING:
        if value in billing.MODES:
            return Observation(name=name, state="set", word=value)
        return Observation(name=name, state="unrecognised")
    if name in billing.BASE_URLS.values() and is_loopback(value):
        return Observation(name=name, state="set", word="loopback")
    return Observation(name=name, state="set")
