"""The kinds of stream. A stream's name is its kind and an id, as in `runs/20260621-120000-1f`."""


class StreamKind(str):
    """The folder in the journal that holds the streams of one kind."""

    def stream(self, stream_id: str) -> str:
        return f"{self}/{stream_id}"

    def holds(self, stream: str) -> bool:
        return stream.startswith(f"{self}/")

    def id_of(self, stream: str) -> str:
        """A stream of another kind keeps its whole name."""
        return stream.removeprefix(f"{self}/")


RUNS = StreamKind("runs")
JOBS = StreamKind("jobs")
NOTES = StreamKind("notes")
ADMISSIONS = StreamKind("admissions")
CLOSES = StreamKind("closes")
EXPLANATIONS = StreamKind("explanations")
HOST = StreamKind("host")
