"""The results of a batch at OpenAI and at Anthropic. A request that failed is not billed."""

from collections.abc import Iterable

from runtally.drivers.logs._counts import api_of, provider_reading
from runtally.drivers.logs._reader import Logged, Reader, error_status, first
from runtally.drivers.usage import Json, dig, text


class OpenAiBatch(Reader):
    name = "OpenAI's batch results"
    time_field = "response.body.created"
    old_maps = ({}, {"id": "response.body.id"})

    @staticmethod
    def claims(row: Json) -> bool:
        response = row.get("response")
        return "custom_id" in row and "response" in row and (not response or "body" in response)

    def read(self, row: Json) -> Iterable[Logged]:
        body = dig(row, "response", "body")
        if not isinstance(body, dict) or error_status(dig(row, "response", "status_code")):
            return ()
        raw = body.get("usage")
        api = "responses" if body.get("object") == "response" else api_of(raw)
        reading = provider_reading(api or "chat_completions", body, raw, text(body, "model"))
        reading.tier = "batch"  # The response says `default`.
        return (Logged(first(body, "created", "created_at"), reading),)


class AnthropicBatch(Reader):
    name = "Anthropic's batch results"
    time_field = "time"
    old_maps = ({}, {"id": "result.message.id"})

    @staticmethod
    def claims(row: Json) -> bool:
        return "custom_id" in row and text(row, "result", "type") is not None

    def read(self, row: Json) -> Iterable[Logged]:
        if row["result"]["type"] != "succeeded":
            return ()
        if not isinstance(message := row["result"].get("message"), dict):
            raise ValueError("it has no result.message")
        model = text(message, "model")
        reading = provider_reading("messages", message, message.get("usage"), model)
        reading.tier, reading.response_id = "batch", text(message, "id")
        return (Logged(first(row, "timestamp", "created_at"), reading),)
