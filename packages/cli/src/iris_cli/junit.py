"""Test cases' results in JUnit's XML, which CI systems read."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from iris_cli.terminal import inert
from iris_cli.views.cases import Repeats


def junit_report(agent: str, cases: Sequence[Repeats]) -> bytes:
    failed = sum(not case.passed for case in cases)
    root = Element("testsuites")
    suite = SubElement(
        root, "testsuite", name=_text(agent), tests=str(len(cases)), failures=str(failed), errors="0"
    )
    for case in cases:
        first, seconds = case.results[0], sum(result.seconds for result in case.results)
        place = {"classname": _text(agent), "name": _text(first.name), "file": _text(first.file)}
        element = SubElement(suite, "testcase", place, time=f"{seconds:.3f}")
        if not case.passed:
            message = f"{case.passes} of {len(case.results)} passed. Expected {case.failures[0].expected}"
            SubElement(element, "failure", message=_text(message)).text = _text(
                "\n".join(map(str, case.failures))
            )
    indent(root)
    report: bytes = tostring(root, encoding="utf-8", xml_declaration=True)
    return report


def _text(text: str) -> str:
    """XML can't hold control characters or these two, even as references."""
    return inert(text).replace("\ufffe", "\ufffd").replace("\uffff", "\ufffd")
