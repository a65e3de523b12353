"""Tokens for one game: issuing, revoking and knowing them. Only their hashes are kept.

They have a stream of their own, so that restoring the ledger from a copy brings none back.
"""

from collections.abc import Iterable
from datetime import datetime
from hashlib import sha256
from secrets import token_hex

from msgspec import Struct

from runtally.drivers.host_api import check_game
from runtally.drivers.system import file_stamp
from runtally.journal import HOST, BadInput, DamagedJournal, Entry, Journal
from runtally.journal.events import TokenIssued, TokenRevoked
from runtally.projections.fold import omission

TOKENS = HOST.stream("tokens")


class GameToken(Struct):
    id: str
    game: str
    issued_at: datetime
    revoked_at: datetime | None = None


def digest_of(token: str) -> str:
    """A token is 256 random bits, so a fast hash with no salt hides it."""
    return sha256(token.encode()).hexdigest()


def issue_token(journal: Journal, game: str) -> tuple[str, str]:
    """Gives the new token's id, and the token, which cannot be had again."""
    token, token_id = f"rt_game_{token_hex(32)}", f"ht_{token_hex(4)}"
    issued = TokenIssued(token_id=token_id, game=check_game(game), sha256=digest_of(token))
    with journal.writer(TOKENS) as writer:
        writer.append(issued)
    return token_id, token


def revoke_token(journal: Journal, game: str, token_id: str) -> None:
    token = next((each for each in tokens_of(journal, game) if each.id == token_id), None)
    if token is None:
        raise BadInput(
            f"{game} has no token with that id in {journal.root}. "
            f"List them with `runtally host token --game {game}`."
        )
    if token.revoked_at is None:
        with journal.writer(TOKENS) as writer:
            writer.append(TokenRevoked(token_id=token_id))


def tokens_of(journal: Journal, game: str) -> list[GameToken]:
    check_game(game)
    return [token for token in GameTokens(journal).read().values() if token.game == game]


class GameTokens:
    """The stream is read again whenever it changes, so a running host sees a revocation at once."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._version: object = None
        self._by_digest: dict[str, GameToken] = {}

    def opens(self, digest: str, game: str) -> bool:
        token = self.read().get(digest)
        return token is not None and token.game == game and token.revoked_at is None

    def read(self) -> dict[str, GameToken]:
        path = self._journal.path(TOKENS)
        if not path.exists():
            return {}
        if (version := file_stamp(path)) != self._version:
            self._by_digest, self._version = _by_digest(self._journal.scan(TOKENS)), version
        return self._by_digest


def _by_digest(entries: Iterable[Entry]) -> dict[str, GameToken]:
    by_digest, by_id = {}, {}
    for entry in entries:
        if omitted := omission(entry):
            raise DamagedJournal(
                f"{TOKENS}.jsonl has {omitted[0]} lines, which may hide a revocation, so no "
                "game's token works. Restore the file, or move it away and issue new tokens."
            )
        if isinstance(entry, TokenIssued):
            by_digest[entry.sha256] = by_id[entry.token_id] = GameToken(
                entry.token_id, entry.game, entry.at
            )
        elif isinstance(entry, TokenRevoked):
            by_id[entry.token_id].revoked_at = entry.at
    return by_digest
