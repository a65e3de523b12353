"""What `record` and `gateway` share: their flags, and where the gateway's warnings go."""

import logging
import os
from collections.abc import Sequence
from functools import wraps
from typing import Any

import click

from runtally.drivers.capture import default_billing
from runtally.drivers.gateway import Settings, separate_labels
from runtally.tools import options
from runtally.tools.output import Result, warn

DEFAULT = Settings()


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        warn(f"runtally: {record.levelname.lower()}: {record.getMessage()}")


def _upstream(text: str) -> tuple[str, str]:
    engine, equals, url = text.partition("=")
    if not equals or "://" in engine:
        raise ValueError("write ENGINE=URL, as in openai=http://127.0.0.1:8080/v1.")
    return engine.strip(), url


def gateway_flags(command: options.Command) -> options.Command:
    """Gives the command `upstreams`, `settings`, `rates` and `journal`."""

    @click.option(
        "--upstream",
        "upstreams",
        type=_upstream,
        metavar="ENGINE=URL",
        multiple=True,
        help="Forward this provider's calls to this base URL. May be repeated.",
    )
    @click.option(
        "--label",
        "pairs",
        metavar="NAME=VALUE",
        multiple=True,
        help="A label for every call, such as team=search. May be repeated.",
    )
    @click.option("--stage", metavar="NAME", help="The stage of every call.")
    @click.option(
        "--ask-usage", is_flag=True, help="Add include_usage to OpenAI streams without it."
    )
    @click.option(
        "--upstream-timeout",
        "timeout_s",
        type=click.FloatRange(0, 86_400, min_open=True),
        metavar="SECONDS",
        default=DEFAULT.timeout_s,
        help=f"How long an upstream may stay silent. Default: {DEFAULT.timeout_s}.",
    )
    @click.option(
        "--max-body-mib",
        type=click.IntRange(1, 1024),
        metavar="N",
        default=DEFAULT.max_body_mib,
        help=f"The size limit for a request's body. Default: {DEFAULT.max_body_mib}.",
    )
    @options.rates
    @options.only_journal
    @wraps(command)
    def with_settings(
        pairs: Sequence[str],
        stage: str | None,
        ask_usage: bool,
        timeout_s: float,
        max_body_mib: int,
        **rest: Any,
    ) -> Result:
        try:
            labels = separate_labels(pairs)
        except ValueError as error:
            raise click.BadParameter(str(error), param_hint="--label") from None
        settings = Settings(
            stage=stage,
            labels=labels,
            billing=default_billing(os.environ),
            ask_usage=ask_usage,
            timeout_s=timeout_s,
            max_body_mib=max_body_mib,
        )
        logging.getLogger("runtally").handlers = [_Warnings()]
        return command(settings=settings, **rest)

    return with_settings
