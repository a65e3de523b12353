"""The site's addresses, and serving them on loopback."""

import threading
from collections.abc import Callable
from functools import partial

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from runtally.drivers.system import listen, url_of
from runtally.journal import BadInput, RuntallyError
from runtally.tools.pages import render
from runtally.tools.site import _audit, _dispatches, _runs, _spend
from runtally.tools.site._subject import Subject

View = Callable[[Subject, Request], str | Response]
VIEWS: dict[str, View] = {
    "/": _spend.spend,
    "/runs": _runs.runs,
    "/runs/{id}": _runs.post_mortem_page,
    "/runs/{id}/news": _runs.news,
    "/dispatches": _dispatches.dispatches,
    "/admissions": _runs.admissions,
    "/reconciliation": _audit.reconciliation,
    "/closes": _audit.closes_page,
    "/closes/{name}": _audit.close,
}
# Any other name may be one that a stranger's page has pointed at this machine.
_HOSTS = ["127.0.0.1", "localhost"]
_HEADERS = {
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_NOT_FOUND = ("unknown_run", "no_runs", "no_close", "unknown_admission")


def serve(subject: Subject, port: int, on_ready: Callable[[str], object]) -> None:
    """Until a signal."""
    one_at_a_time = threading.Lock()  # The rates and the kept pages are not for threads to share.

    def answer(view: View, request: Request) -> Response:
        with one_at_a_time:
            try:
                page = view(subject, request)
            except RuntallyError as error:
                status = 400 if isinstance(error, BadInput) else 500
                return _refusal(subject, str(error), 404 if error.code in _NOT_FOUND else status)
        return _html(page) if isinstance(page, str) else page

    def not_found(_request: Request, error: Exception) -> Response:
        assert isinstance(error, HTTPException)
        return _refusal(subject, "There is no such page.", error.status_code)

    app = Starlette(
        routes=[Route(path, partial(answer, view)) for path, view in VIEWS.items()],
        middleware=[Middleware(TrustedHostMiddleware, allowed_hosts=_HOSTS, www_redirect=False)],
        exception_handlers={404: not_found},
    )
    config = uvicorn.Config(
        app, log_level="warning", ws="none", server_header=False, timeout_graceful_shutdown=1
    )
    with listen("127.0.0.1", port) as listener:
        on_ready(url_of(listener))
        uvicorn.Server(config).run([listener])


def _refusal(subject: Subject, words: str, status: int) -> Response:
    return _html(render("refusal", subject.site(""), words=words), status)


def _html(page: str, status: int = 200) -> Response:
    return HTMLResponse(page.encode(errors="replace"), status, _HEADERS)
