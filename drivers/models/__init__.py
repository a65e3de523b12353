"""Model calls over HTTP: what is sent, what comes back, and the dispatch that records both."""

from runtally.drivers.models._client import (
    MAX_ATTEMPTS,
    Answer,
    ModelClient,
    OverBudget,
    ProviderFailed,
)
from runtally.drivers.models._conversation import Image, Message, Prompt, ToolCall, ToolResult
from runtally.drivers.models._endpoint import Endpoint, EndpointRates, parse_model, resolve_endpoint
