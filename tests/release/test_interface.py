"""The public surface: none that a release had has gone, and the manual describes what there is.

Each part maps an owner, such as a function or a command, to what it offers. Add to the manual when
you add to the product. The files `interface-*.json` are never edited.
"""

import hashlib
import inspect
import json
import re
from importlib import import_module
from pathlib import Path
from socket import gethostname

import click
import pytest
from msgspec.inspect import type_info

from fakes.frozen import promised, reports_in
from fakes.hosts import COUNTER, ENV, Served, pack
from runtally.drivers.capture import record
from runtally.drivers.gateway._config import Config as GatewayConfig
from runtally.drivers.gateway._routes import all_routes
from runtally.drivers.host_api import ROOT
from runtally.drivers.host_server._job_routes import JobRoutes
from runtally.drivers.host_server._ledger_store import LedgerStore
from runtally.drivers.host_server._money_routes import MoneyRoutes
from runtally.drivers.play._config import Config as PlayConfig
from runtally.drivers.prices._rate_file import _RateFile
from runtally.journal import Journal, Problem, RuntallyError, events
from runtally.projections.schema import line_schema
from runtally.tools.cli import runtally
from runtally.tools.output import Exit

HERE = Path(__file__).parent
PAGE = HERE.parents[1] / "docs" / "interface.md"
FROZEN_SHA256 = {
    "0.1": "10b0b26221042d89273828cc418e3e08eb5a7c478b91a18688f50dbf36c45b58",
    "0.2": "4796fa2ec8c1954ea4c6ff6569653bf9788aa12a470ea5ea10d97312d6a9014e",
}
KEYED_BY_DATA = ("closes", "lost", "refused", "labels", "fx", "fields", "archived")
KEYED_BY_DATA += ("not_compared", "not_compared_cost")


def parameters(function):
    return [
        "*" * (p.kind is p.KEYWORD_ONLY) + p.name + "=" * (p.default is not p.empty)
        for p in inspect.signature(function).parameters.values()
        if p.name != "self"
    ]


def exported_names():
    """Each package that has an `__all__`, but for the events, which are a part of their own."""
    root = HERE.parents[1]
    folders = (
        file.parent.relative_to(root)
        for name in ("journal", "projections", "drivers", "tools")
        for file in (root / name).rglob("__init__.py")
    )
    modules = (import_module(".".join(("runtally", *folder.parts))) for folder in folders)
    return {m.__name__: m.__all__ for m in modules if hasattr(m, "__all__") and m is not events}


def python_things(tmp_path):
    """Every public class and function by its name, and every public method by `Class.name`."""
    things = {
        name: getattr(import_module(module), name)
        for module, names in exported_names().items()
        for name in names
    }
    journal = Journal(tmp_path)
    with journal.writer("notes/a") as writer:
        things |= {"writer": type(writer), "async_writer": type(journal.async_writer("notes/a"))}
    methods = {
        f"{owner}.{name}": method
        for owner, thing in things.items()
        if inspect.isclass(thing)
        for name, method in inspect.getmembers(thing, inspect.isfunction)
        if not name.startswith("_")
    }
    for given in ("writer", "async_writer", "Run"):  # A user is given these, and makes none.
        del things[given]
    return things | methods


def is_error(thing):
    return inspect.isclass(thing) and issubclass(thing, Exception)


def python_names(tmp_path):
    found = exported_names()
    for name, thing in python_things(tmp_path).items():
        if is_error(thing):
            found[name] = [thing.__base__.__name__]
        else:
            found[f"{name}()"] = parameters(thing)
    journal = Journal(tmp_path)
    with record(journal) as run:
        made = [journal, run, Problem("", 0, 0, "", ""), RuntallyError("")]
    for thing in made:
        names = (name for name in dir(thing) if not name.startswith("_") and name != "args")
        found[f"{type(thing).__name__} attributes"] = [
            n for n in names if not callable(getattr(thing, n))
        ]
    return found


def event_fields():
    """Each field with all that it may hold. A `!` marks one that a line must have."""

    def holds(field):
        if "anyOf" in field:
            return [word for one in field["anyOf"] for word in holds(one)]
        if "items" in field:
            return [f"[{word}]" for word in holds(field["items"])]
        return field.get("enum") or [field.get("$ref", field.get("type", "")).rpartition("/")[2]]

    found = {"runtally.journal.events": list(events.__all__)}
    for name, shape in line_schema()["$defs"].items():
        found[name] = [
            f"{key}={word}" for key, field in shape["properties"].items() for word in holds(field)
        ]
        found[name] += [f"{key}!" for key in shape["required"]]
    return found


def commands(command=runtally, name="runtally"):
    def offered(option):
        if isinstance(option, click.Argument):
            word = "ARG" + "..." * (option.nargs < 0)
            return [word + "!" * option.required]
        flag = option.opts[0] + "=" * (not option.is_flag)
        choices = getattr(option.type, "choices", ())
        return [f"{flag}{choice}" for choice in choices] or [flag + "!" * option.required]

    found = {name: [word for option in command.params for word in offered(option)]}
    if isinstance(command, click.Group):
        context = click.Context(command)
        for inner in command.list_commands(context):
            path = f"{name} {inner}".removeprefix("runtally ")
            found |= commands(command.get_command(context, inner), path)
    return found


def routes(tmp_path):
    store, found = LedgerStore(Journal(tmp_path)), {}
    for route in MoneyRoutes(store, None, None, None).routes + JobRoutes(store, None).routes:
        found.setdefault(ROOT + route.path.replace(":path", ""), []).extend(
            route.methods - {"HEAD"}
        )
    return found


def settings_keys():
    """By table. A `!` marks a key that a file must have."""

    def tables(name, kind):
        kind = getattr(kind, "item_type", kind)
        if fields := getattr(kind, "fields", ()):
            yield name, [field.encode_name + "!" * field.required for field in fields]
        for field in fields:
            yield from tables(f"{name} [{field.encode_name}]", field.type)

    files = {"runtally.toml": PlayConfig, "gateway": GatewayConfig, "rates": _RateFile}
    return dict(table for name, kind in files.items() for table in tables(name, type_info(kind)))


def add_keys(found, owner, value):
    if isinstance(value, list):
        for item in value:
            add_keys(found, f"{owner}[]", item)
    elif isinstance(value, dict) and not owner.endswith(KEYED_BY_DATA):
        found[owner] = list(dict.fromkeys([*found.get(owner, ()), *value]))
        for key, item in value.items():
            add_keys(found, f"{owner}.{key}" if " ." in owner else f"{owner} .{key}", item)


def json_keys(enter, monkeypatch):
    """From what the commands really print."""
    found = {}

    def see(owner, command):
        output = frozen(command).output
        assert ("error" in output) == (owner == "an error"), output
        add_keys(found, owner, output)
        return output

    def see_reports():
        owner = re.compile(r"reconcile wallet|close --\w+|(tape|hosted|host) \w+|\w+")
        for report in reports_in(Path()):
            see(owner.match(report["command"])[0], report["command"])

    frozen = enter("stored-0.2")
    see_reports()
    author = "--author A --reason B"
    scripted = next(run for run in frozen("runs").output["runs"] if run["subject"] == "game")
    [finding] = frozen(f"report {scripted['run_id']}").output["findings"]
    Path("new.csv").write_text("time,model,input,output\n2026-08-01,claude-haiku-4-5,1,1\n")
    for owner, rest in {
        "reproduce": f"reproduce {finding['id']} game --offline",
        "prices": "prices claude-haiku-4-5",
        "import --dry-run": "import new.csv --dry-run",
        "import": "import new.csv",
        "import --undo": f"import --undo latest {author}",
        "merge": "merge journal --journal merged",
        "close --show": "close --show june --pack june.zip",
    }.items():
        see(owner, rest)

    frozen = enter("format1")
    see_reports()
    Path("game.html").write_text(COUNTER)
    Path("calls.jsonl").write_text(
        '{"timestamp":"2026-08-01","model":"x","usage":null}\nnot a row\n'
    )
    lost = frozen("economics").output["unmeasured"][0]["dispatch_id"]
    note = see("tape", "tape Hello")["item"]["id"]
    with Journal("journal").writer("runs/killed") as writer:
        receipt = events.ResourceAcquired(
            resource_id="a", kind="folder", machine=gethostname(), path="gone"
        )
        writer.extend([receipt, events.RunEnded(reason="error")])
    for owner, rest in {
        "an error": "replay nothing",
        "doctor": "doctor",
        "play": "play game.html --offline --steps 1",
        "play --dry-run": "play game.html --dry-run",
        "reclaim": "reclaim",
        **{f"tape {verb}": f"tape {verb} {note}" for verb in ("promote", "done", "drop")},
        "import": "import calls.jsonl",
        "correct usage": f"correct usage {lost} --input 1 --output 1 {author}",
        "correct gap": f"correct gap june.csv --day 2026-06-21 {author}",
        "close": "close june.csv",
        "close --show": "close --show june",
        "export": "export --out rows.csv",
        "anchor": "anchor --out new.json",
        "build preflight": f"build preflight {pack('game.zip')}",
        "host fund": "host fund --journal host --game counter 9.00",
        "host token --new": "host token --journal host --game counter --new",
        "host token": "host token --journal host --game counter",
    }.items():
        see(owner, rest)
    notes = Path("journal/notes/game.jsonl")
    notes.write_text(notes.read_text().replace("Hello", "Hallo"))
    see("verify", "verify")
    see("salvage", "salvage")
    for name, value in ENV.items():
        monkeypatch.setenv(name, value)
    with Served(Path("host").absolute()) as host:
        at = f"--host {host.url} --game counter"
        for command in (
            "build upload game.zip --dry-run",
            "build upload game.zip --yes",
            "build status",
            "hosted quote",
            "hosted run --steps 1 --yes --wait",
            "hosted run --yes",
            "hosted cancel",
            "hosted wallet",
        ):
            see(" ".join(command.split()[:2]), f"{command} {at}")
        unknown = {"apiUrl": host.url, "gameId": "counter", "createdAt": "2026-12-01T00:00:00Z"}
        unknown |= dict.fromkeys(("quoteId", "planHash", "idempotencyKey"), "earlier")
        unknown |= {
            "schema": "ravensight-hosted-admission-journal/v1",
            "phase": "admission_unknown",
        }
        Path("unknown.json").write_text(json.dumps(unknown))
        see("hosted import", "hosted import unknown.json")
        see("hosted resolve", f"hosted resolve {at}")
    return found


@pytest.fixture
def parts(tmp_path, enter, monkeypatch):
    return {
        "Python": lambda: python_names(tmp_path),
        "Events": event_fields,
        "Commands": commands,
        "Exit codes": lambda: {status.name.lower(): [str(status.value)] for status in Exit},
        "Host routes": lambda: routes(tmp_path),
        "Gateway routes": lambda: {"/": [route.engine for route in all_routes((), {})]},
        "Keys of settings files": settings_keys,
        "JSON keys": lambda: json_keys(enter, monkeypatch),
    }


@pytest.mark.parametrize("title", promised("0.2"))
def test_what_was_promised_is_still_offered(parts, title):
    offered = parts[title]()
    for release in FROZEN_SHA256:
        for owner, then in promised(release).get(title, {}).items():
            assert_still_offered(owner, then, offered[owner])
    if title == "JSON keys":  # Here, since it takes a playtest and a host to collect them.
        assert_the_page_gives_the_top_keys(offered)


def assert_still_offered(owner, then, now):
    added = set(now) - set(then)
    optional_now = {"ARG!"} if {"ARG", "ARG..."} & set(now) else set()
    assert set(then) <= set(now) | optional_now, owner
    assert not any(item.endswith("!") for item in added), f"{owner} requires more than it did"
    if owner.endswith("()"):
        positional = [item for item in then if not item.startswith("*")]
        assert now[: len(positional)] == positional, owner
        assert all(item.endswith("=") for item in added), f"{owner} requires more than it did"


def assert_the_page_gives_the_top_keys(offered):
    table = PAGE.read_text().partition("| Command | Keys |")[2]
    rows = re.findall(r"^\| (.+) \| (.+) \|$", table, re.MULTILINE)
    for owner, keys in offered.items():
        if " ." not in owner and owner != "an error":
            command = owner.replace("reconcile wallet", "reconcile")
            listed = " ".join(cell for names, cell in rows if f"`{command}`" in names)
            assert set(keys) - {"ok"} <= set(re.findall(r"`(\w+)`", listed)), owner


def test_the_page_gives_every_python_name_with_its_real_signature(tmp_path):
    page = " ".join(PAGE.read_text().split())
    for module, names in exported_names().items():
        assert all(f"`{name}`" in page for name in (module, *names)), module
    for name, thing in python_things(tmp_path).items():
        listed = f"{name}()" in promised("0.2")["Python"] or f"`{name}(" in page
        # As the page says, the methods of Journal that it leaves out are internal.
        if not is_error(thing) and (listed or not name.startswith("Journal.")):
            given = (p for p in inspect.signature(thing).parameters.values() if p.name != "self")
            bare = inspect.Signature([p.replace(annotation=p.empty) for p in given])
            assert f"{name}{bare}" in page
    for owner, names in python_names(tmp_path).items():
        if kind := re.fullmatch(r"(\w+) attributes", owner):
            for name in names:
                assert re.search(rf"`{kind[1]}(\.{name}`|\([^)]*\b{name}\b)", page), (owner, name)


def test_the_hosts_page_gives_every_route(tmp_path):
    section = PAGE.with_name("host.md").read_text().partition("## Routes")[2]
    for path in routes(tmp_path):
        assert (
            "/".join(path.split("/")[-2:]) in section or f"…/{path.rpartition('/')[2]}" in section
        )


def test_the_page_gives_each_exit_code():
    assert re.findall(r"^\| (\d+) \|", PAGE.read_text(), re.MULTILINE) == [
        str(s.value) for s in Exit
    ]


@pytest.mark.parametrize("release", FROZEN_SHA256)
def test_the_frozen_list_is_untouched(release):
    frozen = (HERE / f"interface-{release}.json").read_bytes()
    assert hashlib.sha256(frozen).hexdigest() == FROZEN_SHA256[release]
