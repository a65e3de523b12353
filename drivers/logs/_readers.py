"""The registry. A row goes to the first reader that claims it."""

from runtally.drivers.logs._ai_sdk import AiSdk
from runtally.drivers.logs._batches import AnthropicBatch, OpenAiBatch
from runtally.drivers.logs._claude_code import ClaudeCodeLog, ClaudeCodeOutput
from runtally.drivers.logs._codex import CodexOutput, CodexRollout
from runtally.drivers.logs._cursor import Cursor
from runtally.drivers.logs._gemini_cli import GeminiCli
from runtally.drivers.logs._helicone import Helicone
from runtally.drivers.logs._langfuse import Langfuse
from runtally.drivers.logs._litellm import LiteLlm
from runtally.drivers.logs._opencode import Opencode
from runtally.drivers.logs._otel import OpenTelemetry
from runtally.drivers.logs._pydantic_ai import PydanticAi
from runtally.drivers.logs._reader import Reader

READERS: list[type[Reader]] = [
    GeminiCli,
    ClaudeCodeOutput,
    ClaudeCodeLog,
    CodexRollout,
    CodexOutput,
    Opencode,
    Cursor,
    OpenAiBatch,
    AnthropicBatch,
    LiteLlm,
    Langfuse,
    Helicone,
    OpenTelemetry,
    PydanticAi,
    AiSdk,
]
