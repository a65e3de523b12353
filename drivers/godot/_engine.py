"""Finding a Godot on this machine, and the command lines of each version."""

import re
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

from runtally.drivers.native import find_program

_ON_PATH = ("godot", "godot4", "godot3", "godot-mono")
_VERSION_S = 30


@dataclass(frozen=True)
class Engine:
    path: str
    version: tuple[int, int]

    @property
    def takes_the_probe(self) -> bool:
        return (3, 2) <= self.version < (4, 0)

    def playing(self, project: str) -> tuple[str, ...]:
        """Mesa has OpenGL on any machine, and Vulkan only with another package."""
        renderer = ("--rendering-method", "gl_compatibility") if self.version >= (4, 0) else ()
        return self.path, "--path", project, "--audio-driver", "Dummy", "--windowed", *renderer

    def importing(self, project: str) -> tuple[str, ...]:
        """Godot 3 has no such command, but it imports before it finds that a preset is missing."""
        if self.version >= (4, 0):
            return self.path, "--path", project, "--headless", "--import"
        undrawn = "--video-driver", "GLES2", "--disable-render-loop"
        return *self.playing(project), *undrawn, "--export-pack", "no such preset", "none.pck"


def find_engine(environ: Mapping[str, str], major: int | None) -> Engine | None:
    """A `RUNTALLY_GODOT` that is wrong gives None, never another Godot."""
    named = environ.get("RUNTALLY_GODOT")
    for name in [named] if named else _ON_PATH:
        path = find_program(environ, name)
        version = path and _version(path, environ.get("PATH", ""))
        if path and version and major in (None, version[0]):
            return Engine(path, version)
    return None


@cache
def _version(program: str, search_path: str) -> tuple[int, int] | None:
    try:
        said = subprocess.run(
            (program, "--version"),
            env={"PATH": search_path},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_VERSION_S,
        ).stdout
    except (OSError, subprocess.TimeoutExpired):
        return None
    found = re.search(rb"^(\d)\.(\d{1,3})\.", said, re.MULTILINE)
    return (int(found[1]), int(found[2])) if found else None
