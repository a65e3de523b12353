"""Self-contained HTML pages. They make no request, and their templates escape by default."""

from runtally.tools.pages._page import Site, render, round_ticks
from runtally.tools.pages._reconcile import Examined, Packed, reconcile_page
from runtally.tools.pages._replay import replay_page
