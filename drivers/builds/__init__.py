"""A web game's build: its files in a folder or a ZIP, and its URLs."""

from runtally.drivers.builds._preflight import Preflight, preflight, rejection
from runtally.drivers.builds._target import Archive, Folder, Read, Target, resolve_target
from runtally.drivers.builds._urls import BuildOrigins, host_of, origin_of, without_query
