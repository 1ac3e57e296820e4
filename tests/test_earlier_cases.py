"""A failure that needs an earlier case: the run finds that case, and its command shows it."""

import random
import re
import shlex

import pytest

from nncts.run.history import needed_before


@pytest.fixture
def specs(write):
    """b_100 to b_119, and then a_120 to a_139, of another operation."""
    return [
        write(
            f"{name}.mod.py",
            f"""
            for start in range({first}, {first + 20}):
                x = Input("x", "TENSOR_FLOAT32", "{{2}}")
                y = Output("y", "TENSOR_FLOAT32", "{{2}}")
                Model().Operation("{operation}", x).To(y)
                values = {{x: [start, -5], y: [{sign} * start, 5]}}
                Example(values, name=str(start)).DisableLifeTimeVariation()
            """,
        ).name
        for name, first, operation, sign in (("b", 100, "NEG", -1), ("a", 120, "ABS", 1))
    ]


def driver(**options):
    pairs = (("-o", f"{key}={value}") for key, value in options.items())
    return ["--backend", "stateful_backends:Stateful", *(word for pair in pairs for word in pair)]


def failure(run):
    (found,) = [result for result in run.results if result["observed"]["outcome"] != "pass"]
    return found


def needs(run):
    return [case["name"] for case in failure(run)["observed"].get("needs", [])]


def rerun(cli, run):
    return cli(*shlex.split(re.search(r"rerun: nncts (.*)", run.stdout)[1]))


@pytest.mark.parametrize(
    ("options", "needed"),
    [
        ({"after": "121"}, ["a_121"]),
        ({"after": "103"}, ["b_103"]),
        ({"after": "103,125", "crashes": 1}, ["b_103", "a_125"]),
        ({"count": 6}, [f"a_{number}" for number in range(129, 135)]),
    ],
)
def test_the_printed_command_fails_again(cli, specs, options, needed):
    run = cli("run", *specs, *driver(victim=135, **options), "--jobs", 1)
    assert (run.exit_code, needs(run)) == (1, needed)
    again = rerun(cli, run)
    assert again.names == [*needed, "a_135"]
    assert failure(again)["case"]["name"] == "a_135"


def test_default_settings_fail_fast_reports_and_from(cli, specs, tmp_path):
    files = {flag: tmp_path / f"report{flag}" for flag in ("--junit", "--markdown")}
    stateful = driver(victim=110, after=102)
    run = cli("run", specs[0], *stateful, "-x", *(word for pair in files.items() for word in pair))
    for report in run.stdout, *(file.read_text() for file in files.values()):
        assert "it passes alone, and fails after b_102" in report
    again = cli("run", "--from", run.stored_at, *stateful)
    assert (again.names, again.exit_code) == (["b_102", "b_110"], 1)


def test_the_earlier_case_may_be_the_same_in_another_mode(cli, specs):
    run = cli(
        "run", specs[0], *driver(victim=102, after=102), "--mode", "plain,unknown-shapes", "-j", 1
    )
    assert needs(run) == ["b_102"]
    assert rerun(cli, run).outcomes == ["pass", "mismatch"]


def test_a_failure_that_never_returns_gets_no_case_blamed(cli, specs, tmp_path):
    run = cli("run", specs[0], *driver(victim=110, once=tmp_path / "failed"))
    assert (run.exit_code, needs(run)) == (1, [])
    assert "it passes alone, and no earlier case was found" in run.stdout
    assert len(rerun(cli, run).results) == 20


def test_what_the_check_costs_in_starts_of_the_driver(cli, specs, tmp_path):
    def starts(*arguments, **options):
        (file := tmp_path / "starts").write_text("")
        run = cli("run", specs[0], *driver(starts=file, **options), "--jobs", 1, *arguments)
        assert "passes alone" not in run.stdout
        return len(file.read_text().split())

    assert starts() == 1
    assert starts(victim=100) == 1  # Nothing ran before it.
    assert starts("--baseline", "known.yaml", "--update-baseline", victim=110) == 2
    assert starts("--baseline", "known.yaml", victim=110) == 1
    assert starts(victim=110, seconds=3.1) == 1


@pytest.mark.parametrize("seed", range(40))
def test_the_search_finds_just_the_needed_cases(seed):
    draw = random.Random(seed)
    earlier = range(draw.randrange(4, 3000))
    needed, tries = sorted(draw.sample(earlier, draw.randrange(5))), []

    def fails_after(some):
        tries.append(some)
        return set(needed) <= set(some)

    assert needed_before(earlier, fails_after) == needed
    assert len(tries) <= 1 + 20 * len(needed)
    assert needed_before(earlier, lambda some: False) is None
