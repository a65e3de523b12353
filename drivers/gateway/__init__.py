"""An HTTP gateway that journals the model calls of any program on their way to a provider.

To put a program behind one from inside an event loop, with its events in a stream of your own:

    async with private_gateway([route_for("anthropic", base_url)], recorder) as url:
        ...  # run it with claude_code_environment(url), or with codex_arguments(url)
"""

from runtally.drivers.gateway._app import Settings
from runtally.drivers.gateway._bodies import Estimate
from runtally.drivers.gateway._config import read_config, separate_labels
from runtally.drivers.gateway._pointing import (
    claude_code_environment,
    codex_arguments,
    pointed_environment,
)
from runtally.drivers.gateway._program import Recorded, record_program
from runtally.drivers.gateway._relay import Recorder
from runtally.drivers.gateway._routes import Route, all_routes, route_for
from runtally.drivers.gateway._server import private_gateway
from runtally.drivers.gateway._service import serve
