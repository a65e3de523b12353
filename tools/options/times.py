"""A place in a stream, as a flag gives it."""

from datetime import UTC, datetime

import click

from runtally.projections.replay import Cut


class When(click.ParamType[Cut]):
    name = "SEQ|TIME"

    def convert(
        self, value: object, param: click.Parameter | None, ctx: click.Context | None
    ) -> Cut:
        try:
            if str(value).isdecimal():
                return int(str(value))
            time = datetime.fromisoformat(str(value))
            return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
        except (ValueError, OverflowError):
            words = f"{value!r} is not an event's number or a time such as 2026-12-25T09:30:00."
            self.fail(words, param, ctx)
