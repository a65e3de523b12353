"""Journalling the model calls of any Python program, and the core that the gateway shares."""

from runtally.drivers.capture._background import BackgroundResponses
from runtally.drivers.capture._log import GATEWAY_VARIABLE, RunLog
from runtally.drivers.capture._requests import (
    ModelRequest,
    Outgoing,
    api_at,
    default_billing,
    model_request,
    poll_reader,
)
from runtally.drivers.capture._responses import ResponseReader, decoder
from runtally.drivers.capture._run import Run, record

__all__ = ["Run", "record"]
