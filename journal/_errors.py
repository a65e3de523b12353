"""The errors that runtally raises on purpose. Each says what happened and what to do next."""


class RuntallyError(Exception):
    """The base class. `code` is a stable word for programs; the message is for people."""

    code = "failed"

    def __init__(self, message: str, *, code: str | None = None) -> None:
        super().__init__(message)
        if code:
            self.code = code


class BadInput(RuntallyError):
    """An argument, file or event that cannot be used. Nothing was changed."""

    code = "bad_input"


class Refused(RuntallyError):
    """Stopped before anything was spent."""

    code = "refused"


class DamagedJournal(RuntallyError):
    """A stream does not verify."""

    code = "damaged_journal"


class WriteFailed(RuntallyError):
    """A write did not become durable, so the request that it announced must not be sent."""

    code = "write_failed"


class Conflict(RuntallyError):
    """A conditional append found that the stream had moved on. Nothing was written."""

    code = "conflict"
