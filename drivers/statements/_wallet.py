"""Recognising and reading a wallet's statement among the files given to `reconcile`."""

from collections.abc import Sequence
from pathlib import Path

import msgspec

from runtally.drivers.files import read_text
from runtally.journal import BadInput
from runtally.projections.wallet import WalletStatement

_MARK = '"runtally-wallet'


def read_wallet(paths: Sequence[Path]) -> WalletStatement | None:
    """None if no file is a wallet's statement."""
    texts = {path: text for path in paths if (text := _wallet_text(path))}
    if not texts:
        return None
    if len(paths) > 1:
        raise BadInput("A wallet's statement is reconciled by itself. Give one file.")
    try:
        return msgspec.json.decode(texts[paths[0]], type=WalletStatement)
    except (msgspec.DecodeError, RecursionError) as error:
        raise BadInput(
            f"{paths[0]} is not a whole wallet statement ({error}). "
            "Save it again from `runtally hosted wallet --json`."
        ) from error


def _wallet_text(path: Path) -> str | None:
    try:
        text = read_text(path) if path.is_file() else ""  # A pipe can be read only once.
    except BadInput:  # too large, or a workbook: the reader of providers' files has its turn
        return None
    return text if text.lstrip().startswith("{") and _MARK in text else None
