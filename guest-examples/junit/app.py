"""Failed tests, from a JUnit XML report that a CI job posts."""

# ElementTree imports its parser on first use, which is too late in a component.
import pyexpat  # noqa: F401
from xml.etree import ElementTree

from componentize_py_types import Err
from wit_world import exports
from wit_world.exports import handler as sluice

TESTS_SHOWN = 10
LINES_SHOWN = 12


class Handler(exports.Handler):
    def transform_event(self, request: sluice.Request, settings: str) -> sluice.Outcome:
        cases = list(parse(request.body).iter("testcase"))
        failures = [
            (case, problem)
            for case in cases
            if (problem := first_problem(case)) is not None
        ]
        if not failures:
            return sluice.Outcome_Ignored(f"none of {len(cases)} tests failed")

        # A report does not say where it ran, so the sender does: ?job=unit&branch=main
        origin = [(k, v) for k, v in request.query if k in ("job", "branch")]
        parts = [f"{len(failures)} of {len(cases)} tests failed."]
        parts += [describe(*failure) for failure in failures[:TESTS_SHOWN]]
        if len(failures) > TESTS_SHOWN:
            parts.append(f"And {len(failures) - TESTS_SHOWN} more.")
        event = sluice.Event(
            content="\n\n".join(parts),
            meta=[("failed", str(len(failures))), *origin],
            sender=None,
            message_id=None,
            dedupe_key=None,
            topic=" ".join(value for _, value in origin) or None,
            extra=[],
        )
        return sluice.Outcome_Events([event])

    def authorize(self, event: sluice.Event, settings: str) -> sluice.Decision:
        return sluice.Decision_Allow()

    def reply_target(self, event: sluice.Event, settings: str) -> sluice.Target | None:
        return None


def parse(body: sluice.Body) -> ElementTree.Element:
    try:
        root = ElementTree.fromstring(body.value)
    except (ElementTree.ParseError, LookupError) as error:
        raise Err(f"the body is not XML: {error}") from None
    if root.tag not in ("testsuites", "testsuite"):
        raise Err("the body is not a JUnit report")
    return root


def first_problem(case: ElementTree.Element) -> ElementTree.Element | None:
    return next((child for child in case if child.tag in ("failure", "error")), None)


def describe(case: ElementTree.Element, problem: ElementTree.Element) -> str:
    title = ".".join(filter(None, (case.get("classname"), case.get("name"))))
    if place := ":".join(filter(None, (case.get("file"), case.get("line")))):
        title += f" ({place})"
    if message := problem.get("message", "").strip():
        title += f": {message.splitlines()[0]}"
    lines = (problem.text or "").strip().splitlines()
    if len(lines) > LINES_SHOWN:
        # Java puts the cause first and Python puts it last.
        half = LINES_SHOWN // 2
        lines = [*lines[:half], "...", *lines[-half:]]
    return "\n    ".join([title, *lines])
