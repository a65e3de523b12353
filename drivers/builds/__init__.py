"""A web game's build: its files, whether its ZIP is fit to play, and which URLs are its own."""

from runtally.drivers.builds._files import Archive, Folder, Read
from runtally.drivers.builds._origins import BuildOrigins, Origin, host_of, origin_of, without_query
from runtally.drivers.builds._preflight import Preflight, preflight, rejection
from runtally.drivers.builds._target import Target, resolve_target
