"""The routes that show a job's work and serve its report, streams and evidence.

Runs are read in a thread, so that one game's long run keeps no other game waiting.
"""

from asyncio import to_thread
from functools import lru_cache
from pathlib import Path

from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import Route

from runtally.drivers.host_api import AS_WRITTEN, Manifest, Plays, evidence_of
from runtally.drivers.host_server._http import RequestRejected, answer
from runtally.drivers.host_server._ledger_store import LedgerStore
from runtally.drivers.host_server._money_routes import find_charge
from runtally.drivers.host_server._old_clients import old_copy
from runtally.drivers.host_server._runner import AdmissionRunner, report_id, streams_of
from runtally.journal.events import StreamHead
from runtally.projections.wallet import Charge, job


class JobRoutes:
    def __init__(self, store: LedgerStore, runner: AdmissionRunner) -> None:
        self._store, self._journal, self._runner = store, store.journal, runner
        self._cited = lru_cache(64)(self._cited_by)  # A download asks for each frame in turn.
        self.routes = [
            Route("/jobs/{job}", self.job),
            Route("/jobs/{job}/runs", self.runs),
            Route("/jobs/{job}/report", self.report),
            Route("/jobs/{job}/journal", self.manifest),
            Route("/jobs/{job}/journal/{stream:path}", self.stream),
            Route("/jobs/{job}/evidence/{name}", self.evidence),
        ]

    async def job(self, request: Request) -> Response:
        charge = self._charge(request)
        return answer(job(charge, await to_thread(self._runner.plays, charge)))

    async def runs(self, request: Request) -> Response:
        charge = self._charge(request)
        plays = (await to_thread(self._runner.plays, charge)).values()
        return answer(Plays(charge.job_id, tuple(each.state for each in plays)))

    async def report(self, request: Request) -> Response:
        return answer(await to_thread(self._runner.report, self._played(request)))

    async def manifest(self, request: Request) -> Response:
        charge = self._played(request)
        heads = tuple([await to_thread(self._head, request, each) for each in streams_of(charge)])
        return answer(Manifest(charge.job_id, report_id(charge), heads))

    async def stream(self, request: Request) -> Response:
        stream = request.path_params["stream"]
        belongs = stream in streams_of(self._played(request))
        file = _file(self._journal.path(stream) if belongs else None)
        if AS_WRITTEN in request.headers:
            return file
        copy = await to_thread(old_copy, self._journal, stream)
        return Response(copy.data, media_type=file.media_type)

    async def evidence(self, request: Request) -> Response:
        name, streams = request.path_params["name"], streams_of(self._played(request))
        belongs = name in await to_thread(self._cited, *streams)  # All games share the folder.
        return _file(self._journal.evidence_path(name) if belongs else None)

    def _head(self, request: Request, stream: str) -> StreamHead:
        if AS_WRITTEN in request.headers:
            return self._journal.head(stream)
        return old_copy(self._journal, stream).head

    def _cited_by(self, *streams: str) -> set[str | None]:
        return {evidence_of(entry) for stream in streams for entry in self._journal.scan(stream)}

    def _charge(self, request: Request) -> Charge:
        job_id = request.path_params["job"]
        charge = find_charge(self._store, request, job_id.replace("hj_", "ha_", 1))
        if charge.started_at is None or charge.job_id != job_id:
            raise RequestRejected("not_found", "There is no such job yet.")
        return charge

    def _played(self, request: Request) -> Charge:
        charge = self._charge(request)
        if not (charge.settlement and charge.plays):
            raise RequestRejected("not_found", "The job is not over, or it played nothing.")
        return charge


def _file(path: Path | None) -> Response:
    if path is None or not path.is_file():
        raise RequestRejected("not_found", "There is no such file.")
    return FileResponse(path, media_type="application/octet-stream")
