"""The gateway's own errors, in the shape that each provider's SDK reads."""

from collections.abc import Mapping

import msgspec
from starlette.responses import Response

from runtally.projections.providers import Api

# Anthropic's and Google's word for each status.
_WORDS = {
    400: ("invalid_request_error", "INVALID_ARGUMENT"),
    401: ("authentication_error", "UNAUTHENTICATED"),
    402: ("billing_error", "FAILED_PRECONDITION"),
    403: ("permission_error", "PERMISSION_DENIED"),
    404: ("not_found_error", "NOT_FOUND"),
    413: ("request_too_large", "INVALID_ARGUMENT"),
    426: ("invalid_request_error", "UNIMPLEMENTED"),
    504: ("timeout_error", "DEADLINE_EXCEEDED"),
}


class GatewayError(Exception):
    """`code` is a stable word. Only an upstream's failure is worth a retry."""

    def __init__(self, status: int, code: str, message: str, *, retry: bool = False) -> None:
        super().__init__(f"runtally gateway: {message}")
        self.status, self.code, self.retry = status, code, retry

    def response(self, api: Api | None) -> Response:
        headers = {"x-runtally-error": self.code}
        if not self.retry:
            headers["x-should-retry"] = "false"
        return Response(self._body(api), self.status, headers, "application/json")

    def event(self, api: Api | None) -> bytes:
        """For a stream that has already begun."""
        name = b"event: error\n" if api in ("messages", "responses") else b""
        return b"%sdata: %s\n\n" % (name, self._body(api))

    def _body(self, api: Api | None) -> bytes:
        kind, status = _WORDS.get(self.status, ("api_error", "UNAVAILABLE"))
        message = str(self)
        body: Mapping[str, object]
        if api == "messages":
            body = {"type": "error", "error": {"type": kind, "message": message}}
        elif api == "generate_content":
            body = {"error": {"code": self.status, "message": message, "status": status}}
        elif api in ("converse", "cohere"):
            body = {"message": message}
        else:
            body = {"error": {"message": message, "type": kind, "param": None, "code": self.code}}
        return msgspec.json.encode(body)
