"""The public surface: all of it is in docs/interface.md, and none of release 0.1's has gone.

Each part maps an owner, such as a function or a command, to what it offers. Add to the page when
you add to the product. `interface-0.1.json` is never edited.
"""

import inspect
import json
import re
from importlib import import_module
from pathlib import Path

import click
import msgspec
import pytest

from fakes.hosts import COUNTER, ENV, Served, pack
from runtally.drivers.host._job_routes import JobRoutes
from runtally.drivers.host._money_routes import MoneyRoutes
from runtally.drivers.host._store import Store
from runtally.drivers.hosted._wire import ROOT
from runtally.journal import Journal, events
from runtally.tools._cli import runtally
from runtally.tools._output import Exit

HERE = Path(__file__).parent
PAGE = HERE.parents[1] / "docs" / "interface.md"
PROMISED = json.loads((HERE / "interface-0.1.json").read_text())
KEYED_BY_DATA = ("closes", "lost", "not_compared", "refused")


def parameters(function):
    return [
        "*" * (p.kind is p.KEYWORD_ONLY) + p.name + "=" * (p.default is not p.empty)
        for p in inspect.signature(function).parameters.values()
        if p.name != "self"
    ]


def python_names(tmp_path):
    packages = (
        file.parent
        for name in ("journal", "projections", "drivers", "tools")
        for file in (HERE.parents[1] / name).rglob("__init__.py")
    )
    modules = (
        import_module(".".join(("runtally", *p.relative_to(HERE.parents[1]).parts)))
        for p in packages
    )
    exports = {m.__name__: m for m in modules if hasattr(m, "__all__") and m is not events}
    found = {name: list(module.__all__) for name, module in sorted(exports.items())}
    things = {
        name: getattr(module, name)
        for _, module in sorted(exports.items())
        for name in module.__all__
    }
    journal = Journal(tmp_path)
    with journal.writer("notes/a") as writer:
        things |= {"writer": type(writer), "async_writer": type(journal.async_writer("notes/a"))}
    for name, thing in things.items():
        if inspect.isclass(thing) and issubclass(thing, Exception):
            continue
        if name not in ("writer", "async_writer", "Run"):  # These are given, and not made.
            found[f"{name}()"] = parameters(thing)
        methods = inspect.getmembers(thing, inspect.isfunction) if inspect.isclass(thing) else ()
        found |= {f"{name}.{n}()": parameters(m) for n, m in methods if not n.startswith("_")}
    return found


def event_fields():
    kinds = (getattr(events, name) for name in events.__all__)
    structs = [kind for kind in kinds if inspect.isclass(kind)]
    found = {
        kind.__name__: [field.name for field in msgspec.structs.fields(kind)] for kind in structs
    }
    tagged = (kind for kind in structs if "." in str(kind.__struct_config__.tag))
    return found | {kind.__struct_config__.tag: [kind.__name__] for kind in tagged}


def commands(command=runtally, name="runtally"):
    def offered(option):
        choices = getattr(option.type, "choices", ())
        return [f"{option.opts[0]}={choice}" for choice in choices] or option.opts

    found = {
        name: [
            word
            for option in command.params
            if option.param_type_name == "option"
            for word in offered(option)
        ]
    }
    if isinstance(command, click.Group):
        context = click.Context(command)
        for inner in command.list_commands(context):
            found |= commands(
                command.get_command(context, inner), f"{name} {inner}".removeprefix("runtally ")
            )
    return found


def routes(tmp_path):
    store, found = Store(Journal(tmp_path)), {}
    for route in MoneyRoutes(store, None, None).routes + JobRoutes(store, None).routes:
        found.setdefault(ROOT + route.path.replace(":path", ""), []).extend(
            route.methods - {"HEAD"}
        )
    return found


def add_keys(found, owner, value):
    if isinstance(value, list):
        for item in value:
            add_keys(found, f"{owner}[]", item)
    elif isinstance(value, dict) and not owner.endswith(KEYED_BY_DATA):
        found[owner] = list(dict.fromkeys([*found.get(owner, ()), *value]))
        for key, item in value.items():
            add_keys(found, f"{owner}.{key}" if " ." in owner else f"{owner} .{key}", item)


def json_keys(frozen, monkeypatch):
    """From what the commands really print."""
    found = {}

    def see(owner, command):
        output = frozen(command).output
        assert ("error" in output) == (owner == "an error"), output
        add_keys(found, owner, output)
        return output

    for line in Path("reports.jsonl").read_text().splitlines():
        command = json.loads(line)["command"]
        see(
            re.match(r"(reconcile wallet|close --\w+|(tape|hosted|build|host) \w+|\w+)", command)[
                0
            ],
            command,
        )
    Path("game.html").write_text(COUNTER)
    Path("calls.jsonl").write_text(
        '{"timestamp":"2026-08-01","model":"x","usage":null}\nnot a row\n'
    )
    author, lost = (
        "--author A --reason B",
        frozen("economics").output["unmeasured"][0]["dispatch_id"],
    )
    for owner, rest in {
        "an error": "replay nothing",
        "doctor": "doctor",
        "play": "play game.html --offline --steps 1",
        "play --dry-run": "play game.html --dry-run",
        "reclaim": "reclaim",
        "tape": "tape Hello",
        "import": "import calls.jsonl",
        "correct usage": f"correct usage {lost} --input 1 --output 1 {author}",
        "correct gap": f"correct gap june.csv --day 2026-06-21 {author}",
        "close": "close june.csv",
        "export": "export --out rows.csv",
        "anchor": "anchor --out new.json",
        "salvage": "salvage",
        "build preflight": f"build preflight {pack('game.zip')}",
        "host fund": "host fund --journal host --game counter 9.00",
    }.items():
        see(owner, rest)
    Path("journal/notes/spoilt.jsonl").write_text(Path("journal/notes/game.jsonl").read_text())
    see("verify", "verify")
    for name, value in ENV.items():
        monkeypatch.setenv(name, value)
    with Served(Path("host").absolute(), "--workers", 0) as host:
        for command in (
            "build upload game.zip --yes",
            "build status",
            "hosted quote",
            "hosted run --yes",
            "hosted cancel",
            "hosted resolve",
            "hosted wallet",
        ):
            see(" ".join(command.split()[:2]), f"{command} --host {host.url} --game counter")
    return found


def each_shape_once(found):
    """An object with the name and the keys of an earlier one is not listed again."""
    first = {}
    for owner, items in found.items():
        first.setdefault(
            (owner.rpartition(".")[2] if " ." in owner else owner, *sorted(items)), owner
        )
    return {owner: found[owner] for owner in first.values()}


@pytest.fixture
def parts(tmp_path, frozen, monkeypatch):
    return {
        "Python": lambda: python_names(tmp_path),
        "Events": event_fields,
        "Commands": commands,
        "Exit codes": lambda: {status.name.lower(): [str(status.value)] for status in Exit},
        "Host routes": lambda: routes(tmp_path),
        "JSON keys": lambda: json_keys(frozen, monkeypatch),
    }


@pytest.mark.parametrize("title", PROMISED)
def test_what_was_promised_is_still_offered_and_all_that_is_offered_is_listed(parts, title):
    offered = parts[title]()
    for owner, promised in PROMISED[title].items():
        remaining = iter(offered[owner] if title == "Python" else sorted(offered[owner]))
        kept = [
            item
            for item in (promised if title == "Python" else sorted(promised))
            if item in remaining
        ]
        assert sorted(kept) == sorted(promised), owner
    if title not in ("Events", "Exit codes"):  # The manual has these in other forms.
        block = re.search(rf"## {title}\n.*?```text\n(.*?)```", PAGE.read_text(), re.DOTALL)[1]
        lines = (line.partition(":") for line in block.replace("\n    ", " ").splitlines())
        assert {owner: sorted(items.split()) for owner, _, items in lines} == {
            o: sorted(i) for o, i in each_shape_once(offered).items()
        }
