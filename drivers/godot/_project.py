"""A project's folder, and the copy of it that is played, so that the folder never changes."""

import os
import re
import shutil
import stat
from dataclasses import dataclass, field
from pathlib import Path

from runtally.journal import BadInput, RuntallyError

SETTINGS = "project.godot"
_CACHES = {3: ".import", 4: ".godot"}
_KEPT_HIDDEN = (*_CACHES.values(), ".mono", ".gdignore")
_MAX_REMEMBERED_BYTES = 256 << 20
_IMPORTED = re.compile(rb'"res://(\.(?:import|godot)/[^"]+)"')
_ASSET = re.compile(r"\.(png|jpe?g|svg|webp|bmp|tga|wav|ogg|mp3|obj|dae|glb|gltf|fbx|csv)$", re.I)
_RANDOMIZE = re.compile(rb"^([ \t]*)([\w.]+\.)?randomize\(\)", re.MULTILINE)


@dataclass(frozen=True)
class Project:
    """`major` is the version of Godot that it is for.

    It remembers what an import made, since each replay of a finding opens it again.
    """

    folder: Path
    major: int
    _imported: dict[Path, bytes] = field(default_factory=dict, repr=False)

    @classmethod
    def at(cls, target: str) -> "Project":
        folder = folder_of(target)
        try:
            settings = (folder / SETTINGS).read_bytes()
        except OSError as error:
            why = f"Cannot read {SETTINGS} in {target} ({error.strerror})"
            raise BadInput(f"{why}; give the folder of a Godot project.") from error
        is_for_4 = re.search(rb"^config_version *= *[5-9]", settings, re.MULTILINE)
        return cls(folder.resolve(), 4 if is_for_4 else 3)

    def copy(self, to: Path, *left_out: Path) -> None:
        """Links are followed, since a write through one would reach the original."""
        avoided = {path.resolve() for path in (to.parent, *left_out)}

        def ignored(folder: str, names: list[str]) -> list[str]:
            above = {path.resolve() for path in (Path(folder), *Path(folder).parents)}
            return [name for name in names if not _is_wanted(Path(folder, name), avoided | above)]

        try:
            shutil.copytree(self.folder, to, ignore=ignored)
        except OSError as error:
            why = error.args[0][0][2] if isinstance(error, shutil.Error) else error
            raise RuntallyError(f"Cannot copy the project: {why}", code="did_not_start") from error
        finally:
            for path in (to, *to.rglob("*")) if to.exists() else ():  # A checkout may be read-only.
                path.chmod(path.stat().st_mode | stat.S_IWUSR)
        for name, content in self._imported.copy().items():
            (to / name).parent.mkdir(parents=True, exist_ok=True)
            (to / name).write_bytes(content)

    def remember_import(self, copy: Path) -> None:
        made = (*(copy / _CACHES[self.major]).rglob("*"), *copy.rglob("*.import"))
        files = [path for path in (*made, *copy.rglob("*.translation")) if path.is_file()]
        if sum(path.stat().st_size for path in files) <= _MAX_REMEMBERED_BYTES:
            self._imported.update({path.relative_to(copy): path.read_bytes() for path in files})

    def needs_import(self, copy: Path) -> bool:
        """The editor's cache is seldom committed, and without it no picture or sound loads."""
        if self._imported:
            return False
        files = [path for path in copy.rglob("*") if path.is_file()]
        if not (copy / _CACHES[self.major]).is_dir():
            return self.major > 3 or any(_ASSET.search(path.name) for path in files)
        notes = b"".join(path.read_bytes() for path in files if path.suffix == ".import")
        return not all(os.path.exists(copy / os.fsdecode(n)) for n in _IMPORTED.findall(notes))


def folder_of(target: str) -> Path:
    path = Path(os.path.expanduser(target))
    return path.parent if path.name == SETTINGS else path


def override(copy: Path, section: str, *settings: str) -> None:
    with open(copy / "override.cfg", "a") as file:
        print(f"\n[{section}]", *settings, sep="\n", file=file)


def keep_the_seed(copy: Path) -> None:
    """`randomize()` seeds from the time of day. Each line keeps its number."""
    scripts = {path: path.read_bytes() for path in copy.rglob("*.gd") if path.is_file()}
    if any(b"func randomize(" in code for code in scripts.values()):
        return  # A call may mean the game's own.

    def seeded(call: re.Match[bytes]) -> bytes:
        return call[1] + (call[2] + b"seed = randi()" if call[2] else b"pass")

    for path, code in scripts.items():
        path.write_bytes(_RANDOMIZE.sub(seeded, code))


def _is_wanted(path: Path, avoided: set[Path]) -> bool:
    if path.name.startswith(".") and path.name not in _KEPT_HIDDEN:
        return False
    return os.path.isfile(path) or (os.path.isdir(path) and path.resolve() not in avoided)
