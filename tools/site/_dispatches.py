"""The list of dispatches, with its filters in the address."""

from typing import cast, get_args

from msgspec import json
from msgspec.structs import replace
from starlette.datastructures import QueryParams
from starlette.requests import Request

from runtally.drivers.reading import Listing, archived_between
from runtally.journal import BadInput
from runtally.projections.costs import CLASSES
from runtally.projections.listing import Order, Query, label_filter
from runtally.tools.output import say_indexing
from runtally.tools.pages import render
from runtally.tools.site._subject import Subject, address, calls_address, day_in, page_in
from runtally.tools.views.dispatches import cost_of_row, not_billed

PAGE = 100


def dispatches(subject: Subject, request: Request) -> str:
    query, page = _query(request.query_params), page_in(request.query_params.get("page"))
    with Listing(subject.journal, subject.rates, say_indexing) as listing:
        matches = listing.matches(query)
        page = min(page, (pages := -(-matches.dispatches // PAGE)) or 1)
        rows = list(listing.rows(query, PAGE, (page - 1) * PAGE))
    gone = archived_between(subject.journal, query.first_day, query.last_day)
    return render(
        "dispatches",
        subject.site("Dispatches", notes=[("warning", words) for words in gone]),
        given=dict(query.flags()),
        query=query,
        classes=CLASSES,
        matches=matches,
        left_out=listing.left_out,
        rows=[(row, json.decode(row.labels or "{}")) for row in rows],
        page=page,
        pages=pages,
        at_page=lambda number: calls_address(query, number),
        narrowed=lambda **more: calls_address(replace(query, **more)),
        address=address,
        cost_of_row=cost_of_row,
        not_billed=not_billed,
    )


def _query(given: QueryParams) -> Query:
    words = {name: value.strip() or None for name, value in given.items()}
    kind, sort = words.get("class"), words.get("sort") or "time"
    if kind not in (None, *CLASSES) or sort not in get_args(Order):
        raise BadInput(f"A class is one of {', '.join(CLASSES)}, and a sort is time or cost.")
    try:
        labels = tuple(map(label_filter, filter(str.strip, given.getlist("label"))))
    except ValueError as error:
        raise BadInput(str(error)) from None
    return Query(
        first_day=day_in(words.get("from"), Query().first_day),
        last_day=day_in(words.get("to"), Query().last_day),
        model=words.get("model"),
        provider=words.get("provider"),
        billed_by=tuple(filter(None, map(str.strip, given.getlist("billed-by")))),
        labels=labels,
        kind=kind,
        run=words.get("run"),
        id=words.get("id"),
        sort=cast(Order, sort),
    )
