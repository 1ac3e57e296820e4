from xml.etree import ElementTree

import pytest
import xmlschema
from misbehaving import options


def report(cli, tmp_path, *arguments):
    run = cli("run", *arguments, "--junit", "junit.xml")
    return run, ElementTree.parse(tmp_path / "junit.xml").getroot()


def verdicts(root):
    return {case.get("name"): [child.tag for child in case] for case in root.iter("testcase")}


@pytest.mark.parametrize(
    ("fault", "element"),
    [("value", "failure"), ("abort", "error"), ("silent", "error"), ("decline", "skipped")],
)
def test_outcomes_in_a_file_that_jenkins_takes(
    cli, shared, tmp_path, write, three_cases, fault, element
):
    write("broken.mod.py", "(")
    _, root = report(cli, tmp_path, ".", *options(fault=fault, on=2))
    xmlschema.validate(tmp_path / "junit.xml", shared / "junit-10.xsd")
    assert verdicts(root) == {
        "neg_first": [],
        "neg_second": [element],
        "neg_third": [],
        "load": ["error"],
    }
    assert [suite.get("name") for suite in root] == ["neg.mod.py", "broken.mod.py"]
    assert next(root.iter(element)).get("message")
    for total in "tests", "failures", "errors":
        assert int(root.get(total)) == sum(int(suite.get(total)) for suite in root)


def test_a_failures_body_stands_alone(cli, tmp_path, three_cases):
    _, root = report(cli, tmp_path, three_cases, *options(fault="value", on=2))
    failure = next(root.iter("failure"))
    assert failure.get("message") in failure.text and "rerun: nncts run" in failure.text


def test_locations_are_an_option(cli, tmp_path, three_cases):
    _, root = report(cli, tmp_path, three_cases, "--junit-locations")
    case = next(root.iter("testcase"))
    assert (case.get("file"), case.get("line")) == ("neg.mod.py", "5")


def test_cases_of_one_name_stay_apart(cli, tmp_path, write, three_cases):
    write("v1.2/neg.mod.py", three_cases.read_text())
    _, root = report(cli, tmp_path, ".")
    identities = {(case.get("classname"), case.get("name")) for case in root.iter("testcase")}
    assert len(identities) == 6 and all(name.count(".") == 1 for name, _ in identities)


def test_text_stays_text(cli, tmp_path, write, three_cases):
    hostile = three_cases.read_text().replace('"second"', r'"<b>[red]\x1b[2J\n$(x)&"')
    run, root = report(cli, tmp_path, write("neg.mod.py", hostile), *options(fault="markup", on=2))
    name, message = r"neg_<b>[red]\x1b[2J\n$(x)&", r"[bold]<b>]]>&\x1b[31m\x00\udc80"
    assert verdicts(root)[name] == ["error"]
    assert message in next(root.iter("error")).text
    assert name in run.stdout and message in run.stdout and "\x1b" not in run.output
