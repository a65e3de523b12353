"""The host: a service that takes payment from a prepaid wallet and plays uploaded builds."""

from runtally.drivers.host_server._ledger_store import fund, funded_games, wallet
from runtally.drivers.host_server._serve import serve
from runtally.drivers.host_server._tokens import GameToken, issue_token, revoke_token, tokens_of
