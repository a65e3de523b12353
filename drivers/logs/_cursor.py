"""The usage export of Cursor's dashboard. Cursor bills for these calls, and states its charge."""

from collections.abc import Iterable
from decimal import Decimal

from runtally.drivers.logs._counts import Counts
from runtally.drivers.logs._reader import Columns, Logged, Reader, first
from runtally.drivers.usage import Json, money, text

_COLUMNS = {
    "input": "Input (w/o Cache Write)",
    "cache_write": "Input (w/ Cache Write)",
    "cache_read": "Cache Read",
    "output": "Output Tokens",
    "total": "Total Tokens",
}
_OLD_OUTPUT = "Output"  # until August 2025
_COUNTS = Counts(**{field: field for field in _COLUMNS})


class Cursor(Reader):
    name = "Cursor's usage export"
    time_field = "Date"
    columns = Columns(
        needed=("Date", "Model", *list(_COLUMNS.values())[:3]),
        counts=(*_COLUMNS.values(), _OLD_OUTPUT),
        amounts=("Cost", "Cost to you"),
        others=("Kind", "User"),
    )
    old_maps = tuple(
        {field: _COLUMNS[field] for field in fields}
        for fields in (["input"], ["input", "cache_write"])
    )

    @staticmethod
    def claims(row: Json) -> bool:
        return _COLUMNS["input"] in row

    def read(self, row: Json) -> Iterable[Logged]:
        kind, charge = (text(row, "Kind") or "").lower(), first(row, "Cost to you", "Cost")
        row = {_COLUMNS["output"]: row.get(_OLD_OUTPUT)} | row
        raw = {field: row[name] for field, name in _COLUMNS.items() if row.get(name) is not None}
        if not raw and ("no charge" in kind or "not charged" in kind):
            return ()
        reading = _COUNTS.reading(raw, text(row, "Model"), cache_apart=True)
        # One person's export once said "You", and now has the same calls with no user.
        user = None if row.get("User") == "You" else row.get("User")
        call = Logged(row.get("Date"), reading, labels={"user": user})
        call.failed = kind.startswith(("errored", "aborted"))
        if "api key" in kind:  # The user's own, so the model's vendor bills.
            return (call,)
        free = "no charge" in kind or "not charged" in kind
        call.engine, reading.reported_usd = "cursor", Decimal(0) if free else money(charge)
        call.billing = "subscription" if kind.startswith(("included", "free")) else None
        return (call,)
