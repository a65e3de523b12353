"""A video of a game, without the time for which it stood still."""

import asyncio
import subprocess
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from time import monotonic
from typing import IO

from runtally.drivers.native._game import NativeGame
from runtally.drivers.native._program import helper
from runtally.journal.events import NoteAdded, VideoRecorded

_FPS, _FINISH_S = 10, 15
_READ = f"-loglevel quiet -f rawvideo -pix_fmt rgb24 -r {_FPS} -s {{}}x{{}} -i -"
# Players want even sides.
_WRITE = "-vf pad=ceil(iw/2)*2:ceil(ih/2)*2 -pix_fmt yuv420p -preset veryfast -movflags faststart"


@asynccontextmanager
async def recording(game: NativeGame) -> AsyncIterator[None]:
    """A recording that fails is a note, never the end of the run."""
    path, append = game.folder / "run.mp4", game.context.append
    command = ("ffmpeg", *_READ.format(*game.picture().size).split(), *_WRITE.split(), str(path))
    streams = {"stdin": subprocess.PIPE}
    async with helper("video", command, game.environ, append, streams=streams) as ffmpeg:
        assert ffmpeg.stdin
        over = asyncio.Event()
        filming = asyncio.create_task(_film(game, ffmpeg.stdin, over))
        try:
            yield
        finally:
            over.set()
            with suppress(subprocess.TimeoutExpired, OSError):
                await asyncio.wait_for(filming, _FINISH_S)
                await asyncio.to_thread(ffmpeg.communicate, game.picture().tobytes(), _FINISH_S)
            if ffmpeg.returncode == 0:
                keep = game.context.journal.keep_evidence
                video = await asyncio.to_thread(lambda: keep(path.read_bytes(), "mp4"))
                await append(VideoRecorded(video=video))
            else:
                await append(NoteAdded(text="The recording could not be saved.", source="driver"))


async def _film(game: NativeGame, pipe: IO[bytes], over: asyncio.Event) -> None:
    with suppress(OSError):
        while not over.is_set():
            due = monotonic() + 1 / _FPS
            if not game.is_held:
                await asyncio.to_thread(pipe.write, game.picture().tobytes())
            await asyncio.sleep(due - monotonic())
