"""A report as JUnit XML: a test case for each run, and one for each finding."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from runtally.journal.events import Severity
from runtally.projections.play import Report, reach_words, stable_title
from runtally.tools.views.finding import finding_text, plain


def junit_xml(report: Report, fail_on: Severity) -> bytes:
    """A finding that is known, or milder than `fail_on`, is a skipped test."""
    suite = Element("testsuite", name=plain(f"Playtest of {report.subject or report.id}"))
    troubles, failing = report.why_untested | report.why_unfinished, report.failing(fail_on)
    # CI follows a test from build to build by its name, so no run's id or line number is in one.
    for run in report.runs:
        case = _case(suite, "play", f"{run.controller} as {run.persona}")
        if trouble := troubles.get(run.run_id):
            SubElement(case, "error", message=plain(trouble))
        if reached := reach_words(run.reach):
            SubElement(case, "system-out").text = reached
    for name in report.not_started:
        SubElement(_case(suite, "play", name), "error", message=troubles[name])
    for finding in report.findings:
        title = stable_title(finding.kind, finding.title, finding.stack, number="#")
        case = _case(suite, finding.kind, f"{title} [{finding.id}]")
        if finding in failing:
            result = SubElement(
                case, "failure", type=finding.severity, message=plain(finding.title)
            )
        else:
            why = "It is in the baseline." if finding.known else f"It is milder than {fail_on}."
            result = SubElement(case, "skipped", message=why)
        result.text = finding_text(finding)
    tags = {"tests": ".", "failures": "failure", "errors": "error", "skipped": "skipped"}
    for count, tag in tags.items():
        suite.set(count, str(len(suite.findall(f"testcase/{tag}"))))
    root = Element("testsuites")
    root.append(suite)
    indent(root)
    return bytes(tostring(root, "utf-8", xml_declaration=True)) + b"\n"


def _case(suite: Element, group: str, name: str) -> Element:
    return SubElement(suite, "testcase", classname=plain(f"runtally.{group}"), name=plain(name))
