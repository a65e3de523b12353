"""Which of the game's code has run, from V8's block coverage."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from playwright.async_api import CDPSession, Error

from runtally.drivers.builds import BuildOrigins, without_query

Function = tuple[str, int, int]  # a script's address, and where the function starts and ends

_STUB_CHARS = 60


@dataclass
class Code:
    """For each function that ran, a bit for each of its characters that did.

    V8 joins neighbouring blocks that ran equally often, so its ranges cannot be compared.
    """

    ran: dict[Function, int] = field(default_factory=dict)

    def add(self, other: "Code") -> None:
        for function, bits in other.ran.items():
            self.ran[function] = self.ran.get(function, 0) | bits

    def beyond(self, other: "Code") -> "Code":
        more = {f: bits & ~other.ran.get(f, 0) for f, bits in self.ran.items()}
        return Code({function: bits for function, bits in more.items() if bits})

    @property
    def blocks(self) -> int:
        return sum((bits & ~(bits << 1)).bit_count() for bits in self.ran.values())

    @property
    def characters(self) -> int:
        return sum(bits.bit_count() for bits in self.ran.values())

    @property
    def is_trivial(self) -> bool:
        """At most one short function, with no branch that was passed over."""
        whole = (bits.bit_count() == end - start for (_, start, end), bits in self.ran.items())
        return len(self.ran) <= 1 and all(whole) and self.characters <= _STUB_CHARS


class Coverage:
    """`blocks` counts those that have run. `background` is what a click on nothing runs.

    `lately` is what has run since it was last emptied.
    """

    def __init__(self, cdp: CDPSession, build: BuildOrigins) -> None:
        self.blocks = 0
        self.background, self.lately = Code(), Code()
        self._cdp, self._build = cdp, build
        self._so_far = Code()
        self._functions: set[Function] = set()

    @property
    def functions(self) -> int:
        return len(self._functions)

    @property
    def functions_run(self) -> int:
        return len(self._functions & self._so_far.ran.keys())

    async def start(self) -> None:
        await self._cdp.send("Profiler.enable")
        await self._cdp.send("Profiler.startPreciseCoverage", {"callCount": True, "detailed": True})

    async def take(self) -> Code:
        """What has run since the last call."""
        code = Code()
        with suppress(Error):  # the page is being replaced
            for script in (await self._cdp.send("Profiler.takePreciseCoverage"))["result"]:
                # Ours have none, and Chromium's error page has scripts of its own.
                if script["url"] and not script["url"].startswith("chrome"):
                    code.add(self._read(without_query(script["url"]), script["functions"]))
        self.blocks += code.beyond(self._so_far).blocks
        self._so_far.add(code)
        self.lately.add(code)
        return code

    def _read(self, url: str, functions: list[dict[str, Any]]) -> Code:
        code, own = Code(), not url.startswith("http") or url in self._build
        for ranges in (function["ranges"] for function in functions):
            start, bits = ranges[0]["startOffset"], 0
            for part in ranges:  # each comes after those that hold it
                span = (1 << part["endOffset"] - start) - (1 << part["startOffset"] - start)
                bits = bits | span if part["count"] else bits & ~span
            function = (url, start, ranges[0]["endOffset"])
            if bits:
                code.ran[function] = bits
            if own:
                self._functions.add(function)
        return code
