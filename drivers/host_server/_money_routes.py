"""The routes that move money or say where it is. Each change is one decision on the ledger."""

from datetime import UTC, datetime
from secrets import token_hex
from uuid import uuid4

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from runtally.drivers.host_api import Builds, Capabilities, PaymentKey, Profile, Resolution
from runtally.drivers.host_server._build_store import BuildStore
from runtally.drivers.host_server._http import RequestRejected, answer, read_body
from runtally.drivers.host_server._ledger_store import LedgerStore
from runtally.drivers.host_server._quote_store import QuoteStore
from runtally.journal.events import KeyClosed, Order, is_id
from runtally.projections import wallet
from runtally.projections.wallet import Charge, Ledger, Policy, UploadedBuild, price, statement

PROFILE = "web"


class MoneyRoutes:
    def __init__(
        self, store: LedgerStore, builds: BuildStore, quotes: QuoteStore, policy: Policy
    ) -> None:
        self._store, self._builds, self._quotes, self._policy = store, builds, quotes, policy
        self.routes = [
            Route("/hosted/capabilities", self.capabilities),
            Route("/hosted/wallet", self.wallet),
            Route("/hosted/builds", self.builds),
            Route("/hosted/builds", self.hold, methods=["POST"]),
            Route("/hosted/builds/{build}", self.build),
            Route("/hosted/builds/{build}/archive", self.receive, methods=["PUT"]),
            Route("/hosted/quotes", self.quote, methods=["POST"]),
            Route("/hosted/runs", self.admit, methods=["POST"]),
            Route("/hosted/runs/{admission}", self.admission),
            Route("/hosted/runs/{admission}/cancel", self.cancel, methods=["POST"]),
            Route("/hosted/resolutions", self.resolve, methods=["POST"]),
        ]

    async def capabilities(self, request: Request) -> Response:
        policy, host_id = self._policy, self._store.read().host_id
        profile = Profile(PROFILE, policy.hold_cents, policy.archive)
        return answer(Capabilities(host_id, [profile], list(policy.controllers), policy.max_steps))

    async def wallet(self, request: Request) -> Response:
        now = datetime.now(UTC)
        return answer(statement(self._store.read(), _game(request), now))

    async def builds(self, request: Request) -> Response:
        listed = wallet.listed_builds(self._store.read(), _game(request), datetime.now(UTC))
        return answer(Builds([build.view() for build in listed]))

    async def hold(self, request: Request) -> Response:
        game, asked = _game(request), await read_body(request, wallet.HoldRequest)
        if asked.profile != PROFILE:
            raise RequestRejected("recorded_unavailable", f"This host's only profile is {PROFILE}.")
        new_id, now = f"hb_{token_hex(8)}", datetime.now(UTC)
        ledger = self._store.change(
            lambda current: wallet.hold(current, self._policy, game, asked, new_id, now)
        )
        build = _paid_or_refuse(ledger, game, asked.key)
        if not isinstance(build, UploadedBuild) or build.hold.sha256 != asked.sha256:
            raise _reused()
        return answer(build.view())

    async def build(self, request: Request) -> Response:
        return answer(self._build(request).view())

    async def receive(self, request: Request) -> Response:
        build = self._build(request)
        if not self._builds.expects_upload(build):
            raise RequestRejected(
                "not_uploading", "This build takes no more bytes. Upload it again."
            )
        await self._builds.receive(build, request.stream())
        return answer(build.view())

    async def quote(self, request: Request) -> Response:
        game, order = _game(request), await read_body(request, Order)
        ledger, now = self._store.read(), datetime.now(UTC)
        if objection := wallet.order_objection(ledger, self._policy, game, order, now):
            raise RequestRejected(*objection)
        new_id = f"hq_{token_hex(12)}"
        quote = price(
            self._policy, order, quote_id=new_id, host_id=ledger.host_id, game=game, now=now
        )
        self._quotes.keep(quote)
        return answer(quote)

    async def admit(self, request: Request) -> Response:
        game, asked = _game(request), await read_body(request, wallet.PaymentRequest)
        self._quotes.enter(game, asked.quote_id)
        new_id, now = f"ha_{uuid4()}", datetime.now(UTC)
        ledger = self._store.change(
            lambda current: wallet.admit(current, self._policy, game, asked, new_id, now)
        )
        charge = _paid_or_refuse(ledger, game, asked.key)
        if not isinstance(charge, Charge) or charge.quote.plan_hash != asked.plan_hash:
            raise _reused()
        return answer(charge.view())

    async def admission(self, request: Request) -> Response:
        return answer(find_charge(self._store, request, request.path_params["admission"]).view())

    async def cancel(self, request: Request) -> Response:
        charge = find_charge(self._store, request, request.path_params["admission"])
        self._store.change(lambda _: wallet.cancel(charge))
        return answer(charge.view())

    async def resolve(self, request: Request) -> Response:
        game, key = _game(request), (await read_body(request, PaymentKey)).key
        match self._store.change(lambda ledger: wallet.void(ledger, game, key)).keys[game, key]:
            case Charge() as charge:
                return answer(Resolution(key, void=False, admission=charge.view()))
            case UploadedBuild() as build:
                self._builds.abandon(build)  # Its client never learned where to send the bytes.
                return answer(Resolution(key, void=False, build=build.view()))
        return answer(Resolution(key, void=True))

    def _build(self, request: Request) -> UploadedBuild:
        build = self._store.read().builds.get(request.path_params["build"])
        if build is None or build.hold.game != _game(request):
            raise RequestRejected("not_found", "There is no such build.")
        return build


def find_charge(store: LedgerStore, request: Request, admission_id: str) -> Charge:
    charge = store.read().charges.get(admission_id)
    if charge is None or charge.made.game != _game(request):
        raise RequestRejected("not_found", "There is no such admission.")
    return charge


def _game(request: Request) -> str:
    game: str = request.path_params["game"]
    if not is_id(game):
        raise RequestRejected("not_found", "That cannot name a game.")
    return game


def _paid_or_refuse(ledger: Ledger, game: str, key: str) -> Charge | UploadedBuild:
    decided = ledger.keys[game, key]
    if isinstance(decided, KeyClosed):
        raise RequestRejected(decided.code, decided.message, decided.top_up_cents)
    return decided


def _reused() -> RequestRejected:
    """A client must not take this for "nothing was charged": money did move under this key."""
    return RequestRejected("key_reused", "This key has already paid for something else.")
