"""Model calls over HTTP: what is sent, what comes back, and the dispatch that records both."""

from runtally.drivers.models._call_log import CallLog, OverBudget
from runtally.drivers.models._client import HIGHEST_CEILING, Answer, ModelClient
from runtally.drivers.models._conversation import Image, Message, Prompt, ToolCall, ToolResult
from runtally.drivers.models._endpoint import (
    EFFORTS,
    Endpoint,
    EndpointRates,
    ModelOptions,
    check_base_url,
    parse_model,
    resolve_endpoint,
)
from runtally.drivers.models._failures import (
    MAX_ATTEMPTS,
    Backoff,
    PromptTooLong,
    ProviderFailed,
    cause_of,
    failure,
    says_no_credit,
)
from runtally.drivers.models._reply import answer_in
