"""`runtally record`, around real programs."""

import os
import pty
import signal
import subprocess
import sys

import pytest

from fakes.cli import RUNTALLY, runtally
from fakes.gateway import calls, events, to
from fakes.upstream import upstream
from runtally.drivers.gateway import all_routes
from runtally.drivers.gateway._pointing import pointed_command, pointed_environment
from runtally.journal import BadInput

CALL = """
import json, os, sys, urllib.error, urllib.request
def call(url, **body):
    try:
        return urllib.request.urlopen(url, json.dumps(body).encode()).status
    except urllib.error.HTTPError as error:
        return error.status
anthropic, openai = os.environ["ANTHROPIC_BASE_URL"], os.environ["OPENAI_BASE_URL"]
"""
WAIT = "import signal; print('ready', flush=True); signal.pause()"


def words(journal, code, *flags):
    return ["record", "--journal", journal.root, *flags, "--", sys.executable, "-S", "-c", code]


def test_a_program_keeps_its_input_output_and_status_and_its_cost_is_told(journal):
    code = CALL + (
        "call(anthropic + '/v1/messages', model='claude-haiku-4-5')\n"
        "call(openai + '/chat/completions', model='gpt-4o-mini', stream=True)\n"
        "print(input().upper(), *sys.argv[1:]); print('its own', file=sys.stderr); sys.exit(7)"
    )
    with upstream() as given, upstream() as held:
        flags = ("--upstream", f"anthropic={given.url}", "--label", "team=search", "--stage", "qa")
        env = {"ANTHROPIC_BASE_URL": held.url, "OPENAI_BASE_URL": f"{held.url}/own"}
        done = runtally(*words(journal, code, *flags), "--debug", "-h", env=env, input="quiet\n")
    assert (done.returncode, done.stdout) == (7, "QUIET --debug -h\n")
    assert [seen.path for seen in given.seen + held.seen] == [
        "/v1/messages",
        "/own/chat/completions",
    ]
    own, cost, advice = done.stderr.splitlines()
    assert own == "its own" and "2 calls, cost at least $0.0015" in cost and "--ask-usage" in advice
    stamps = [(c.started.engine, c.started.stage, c.started.labels) for c in calls(journal)]
    assert stamps == [(engine, "qa", {"team": "search"}) for engine in ("anthropic", "openai")]
    started, ended = events(journal, "run.")
    assert (started.subject, ended.detail) == (os.path.basename(sys.executable), "exit status 7")


def test_with_no_call_it_says_why_that_may_be_and_never_that_it_was_free(journal):
    done = runtally(*words(journal, "pass"))
    assert (done.returncode, done.stdout) == (0, "")
    assert "no model call came through" in done.stderr and "$0" not in done.stderr
    assert "No model call was recorded" in runtally("replay", journal=journal).stdout


def test_a_program_that_also_records_itself_is_warned(journal):
    done = runtally("record", "--journal", journal.root, "--", RUNTALLY, *words(journal, "pass"))
    assert done.stderr.count("may be journalled twice") == 1


def test_a_cap_stops_the_calls_that_would_pass_it_and_those_with_no_price(journal):
    code = CALL + (
        "for model in ['claude-haiku-4-5'] * 4 + ['unheard-of']:\n"
        "    print(call(anthropic + '/v1/messages', model=model, max_tokens=100))\n"
        "print(call(openai + '/images/generations', model='gpt-4o'))"
    )
    with upstream() as server:
        done = runtally(*words(journal, code, *to(server), "--max-usd", "0.005"))
    assert (done.stdout.split(), len(server.seen)) == (["200"] * 3 + ["402"] * 3, 3)
    assert "3 calls, cost $0.0045" in done.stderr and "refused 3 calls" in done.stderr
    [reached], [unpriced, _] = events(journal, "budget."), events(journal, "note.")
    assert (reached.scope, float(reached.spent_usd)) == ("run", 0.0045)
    assert "unheard-of at anthropic has no price" in unpriced.text


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGALRM])
def test_a_signal_reaches_the_program_and_comes_back_as_the_status(journal, number):
    command = [RUNTALLY, *words(journal, WAIT)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as process:
        process.stdout.readline()
        process.send_signal(number)
    assert (process.returncode, events(journal, "run.ended")[0].reason) == (-number, "signal")


def test_ctrl_c_at_a_terminal_arrives_once_and_the_program_may_carry_on(journal):
    code = (
        "import os, signal, sys\n"
        "signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT, signal.SIGUSR1])\n"
        "print('ready', sys.stdin.isatty(), flush=True); signal.sigwait([signal.SIGINT])\n"
        "os.kill(os.getppid(), signal.SIGUSR1); signal.sigwait([signal.SIGUSR1])\n"
        "sys.exit(9 if signal.sigpending() else 3)"
    )
    ours, theirs = pty.openpty()
    command = [RUNTALLY, *words(journal, code)]
    with subprocess.Popen(command, preexec_fn=lambda: os.login_tty(theirs)) as process:
        with open(ours, "rb", closefd=False) as terminal:
            assert terminal.readline().split() == [b"ready", b"True"]
        os.write(ours, b"\x03")
    os.close(ours), os.close(theirs)
    assert process.returncode == 3


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--label", "team"], "Write NAME=VALUE"),
        (["--label", "team=a,env=prod"], "several labels"),
        (["--upstream", "http://127.0.0.1:1/?a=b"], "ENGINE=URL"),
        (["--max-usd", "nan"], "zero or more"),
        (["--", "no-such-program"], "not a program"),
    ],
)
def test_bad_input_runs_nothing_and_writes_nothing(journal, flags, message):
    done = runtally("record", "--journal", journal.root, *flags, "true")
    assert (done.returncode, message in done.stderr, journal.streams()) == (2, True, [])


def target(engine, path, upstreams=(), **environ):
    [route] = [route for route in all_routes(upstreams, environ) if route.engine == engine]
    return route.target(path)


def test_an_upstream_is_the_flag_else_the_variable_else_the_real_address():
    held = {"OPENAI_API_BASE": "http://held/", "GEMINI_API_BASE": "http://held/g/v1beta"}
    assert target("openai", "/v1/responses") == "https://api.openai.com/v1/responses"
    assert target("openrouter", "/api/v1/models") == "https://openrouter.ai/api/v1/models"
    assert target("openai", "/v1/responses", **held) == "http://held/responses"
    assert target("gemini", "/v1beta/models", **held) == "http://held/g/v1beta/models"
    for given, base in [("", "/v1"), ("/", ""), ("/x/v2/", "/x/v2")]:
        flags = [("OpenAI", f"http://given{given}")]
        assert target("openai", "/v1/responses", flags, **held) == f"http://given{base}/responses"


@pytest.mark.parametrize(
    ("upstreams", "environ", "message"),
    [
        ([("antropic", "http://a")], {}, "Write anthropic"),
        ([("a/b", "http://a")], {}, "cannot name an engine"),
        ([("openai", "a:80")], {}, "must be an http"),
        ([], {"OPENAI_BASE_URL": "http://me:secret@a"}, "^OPENAI_BASE_URL must be (?!.*secret)"),
        ([], {"OPENAI_BASE_URL": "http://a", "OPENAI_API_BASE": "http://b"}, "different servers"),
    ],
)
def test_an_upstream_that_is_unclear_is_refused(upstreams, environ, message):
    with pytest.raises(BadInput, match=message):
        all_routes(upstreams, environ)


def test_a_program_behind_a_proxy_still_reaches_the_gateway():
    environ = {"HTTP_PROXY": "http://proxy", "NO_PROXY": "intranet"}
    pointed = pointed_environment("http://gw", all_routes((), {}), environ)
    assert pointed["no_proxy"] == pointed["NO_PROXY"] == "intranet,127.0.0.1"
    assert pointed["OPENROUTER_API_BASE"] == "http://gw/openrouter/api/v1"


@pytest.mark.parametrize(
    ("given", "pointed"),
    [
        ("/bin/codex exec -- hi", "/bin/codex exec FLAG -- hi"),
        ("npx -y @openai/codex@1 exec", "npx -y @openai/codex@1 exec FLAG"),
        ("claude codex", "claude codex"),
    ],
)
def test_codex_is_pointed_by_a_flag(given, pointed):
    expected = pointed.replace("FLAG", '-c openai_base_url="http://gw/openai/v1"')
    assert pointed_command("http://gw", given.split()) == expected.split()


def test_a_program_that_is_killed_outright_has_failed_and_was_not_told_to_stop(journal):
    done = runtally("record", "--journal", journal.root, "--", "sh", "-c", "kill -KILL $$")
    [ended] = events(journal, "run.ended")
    assert (done.returncode, ended.reason, ended.detail[:8]) == (-9, "error", "signal 9")
