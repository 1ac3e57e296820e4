"""The commands of the pipelines in docs/ci.md, run as their CI systems would run them."""

import os
import re
import shlex
import shutil
import subprocess

import pytest
import yaml
from conftest import NNCTS, ROOT, environment

PAGE = (ROOT / "docs" / "ci.md").read_text(encoding="utf-8")
PIPELINES = re.findall(r"```yaml\n(.*?)```", PAGE, re.DOTALL)
GITHUB, GITLAB = map(yaml.safe_load, PIPELINES)


def github_script(job):
    return [step["run"] for step in GITHUB["jobs"][job]["steps"] if "run" in step][-1]


@pytest.mark.parametrize(
    ("run", "report"),
    [
        (github_script("run"), github_script("report")),
        (GITLAB["run"]["script"][-1], GITLAB["report"]["script"][-1]),
    ],
    ids=["github", "gitlab"],
)
def test_the_report_job_gives_the_verdict(cli, three_cases, tmp_path, run, report):
    def job(script, shard=""):
        script = script.replace(
            "--backend litert", "neg.mod.py -b faulty_backends:Faulty -o $FAULT"
        )
        script = f'nncts() {{ {shlex.join(NNCTS)} "$@"; }}\n{script}'
        variables = environment(
            **{"SHARD": shard, "SHARDS": "2", "CI_NODE_INDEX": shard, "CI_NODE_TOTAL": "2"},
            **{"GITHUB_STEP_SUMMARY": "summary.md", "FAULT": "fault=offset"},
        )
        return subprocess.run(["bash", "-ec", script], cwd=tmp_path, env=variables).returncode

    (tmp_path / "known.yaml").write_text("nncts-baseline: 1")
    assert job(run, "1") == 0
    assert job(report) == 2 and "did not start" in (tmp_path / "report.html").read_text()
    assert job(run, "2") == 0
    assert job(report) == 1
    cli("report", "run.json", "--baseline", "known.yaml", "--update-baseline")
    assert job(report) == 0


def test_actionlint_accepts_the_workflow(tmp_path):
    if not (os.environ.get("CI") or shutil.which("actionlint")):
        pytest.skip("this needs actionlint")
    command, workflow = ["actionlint", "-"], PIPELINES[0]
    linted = subprocess.run(command, input=workflow, cwd=tmp_path, capture_output=True, text=True)
    assert linted.returncode == 0, linted.stdout + linted.stderr
