"""The cache may cost or save time, but never changes a result."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
from conftest import NNCTS, ROOT
from hypothesis import given
from hypothesis import strategies as st
from small_models import gated_onnx, gated_tflite, onnx_model, save, weights

from nncts.cache import Cache
from nncts.models.request import STORE_FILE, Listing, LoadRequest
from nncts.run.model_cache import ModelEntry
from nncts.spec.discovery import FileKind

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it sets XDG_CACHE_HOME")

# The command, in which nothing can be loaded anew.
CACHE_ONLY = [
    sys.executable,
    "-c",
    "from nncts.spec.confined import SpecProcesses as S; from nncts.run.loading import ModelLoader"
    "\nS.ask = ModelLoader._listing = lambda *_: exit(77)"
    "\nfrom nncts.__main__ import main; main()",
]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache/nncts/loaded"


def facts(run):
    return [(result["case"], result["observed"]["outcome"]) for result in run.results]


def rewrite(path, content):
    """So that only the content tells."""
    before = path.stat()
    path.write_bytes(content)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size


def test_a_second_run_loads_nothing_even_after_a_filtered_first(cli, three_cases, folder):
    assert cli("list", three_cases, "-k", "first").stdout == "neg_first\n"
    again = cli("run", three_cases, command=CACHE_ONLY)
    assert again.outcomes == ["pass"] * 3
    assert facts(again) == facts(cli("run", three_cases, "--no-cache"))
    assert folder.stat().st_mode & 0o077 == 0


def test_no_cache_neither_reads_nor_writes(cli, three_cases, write, tmp_path):
    write("off.yaml", "nncts: {cache_mib: 0}")
    for way in ["--no-cache"], ["--config", "off.yaml"]:
        assert cli("run", three_cases, *way).exit_code == cli("check", three_cases, *way).exit_code
    assert not (tmp_path / "cache").exists()
    cli("list", three_cases)
    assert cli("list", three_cases, "--no-cache", command=CACHE_ONLY).exit_code == 77


def test_a_changed_or_renamed_spec_is_loaded_anew(cli, three_cases, tmp_path):
    assert cli("run", three_cases).exit_code == 0
    rewrite(three_cases, three_cases.read_bytes().replace(b"-5, 7", b"-5, 8"))
    assert cli("run", three_cases).outcomes == ["mismatch"] * 3
    assert cli("list", shutil.copy(three_cases, tmp_path / "b.mod.py")).stdout.startswith("b_first")


@pytest.mark.parametrize("limit", ["cases: 2", "file_mib: 0.0001", "seconds: 0.0001"])
def test_changed_limits_apply(cli, three_cases, write, limit):
    assert cli("run", three_cases).exit_code == 0
    config = write("config.yaml", f"nncts: {{limits: {{{limit}}}}}")
    assert f"limits.{limit.partition(':')[0]}" in cli("run", three_cases).stdout
    config.unlink()
    assert cli("run", three_cases, command=CACHE_ONLY).exit_code == 0


def test_a_draft_that_show_took_is_still_an_error_in_a_run(cli, three_cases):
    three_cases.write_text(three_cases.read_text().replace("[-start, -5, 7]", "[]"))
    assert cli("show", three_cases).exit_code == 0
    assert len(cli("run", three_cases).stored["load_errors"]) == 1


def test_another_nncts_does_not_use_the_entry(cli, three_cases, tmp_path):
    other = tmp_path / "other"
    shutil.copytree(ROOT / "nncts", other / "nncts")
    assert cli("list", three_cases).stdout.startswith("neg_first")
    expand = other / "nncts/spec/expand.py"
    rewrite(expand, expand.read_bytes().replace(b'"_".join', b'"-".join'))
    shutil.rmtree(expand.with_name("__pycache__"), ignore_errors=True)
    assert cli("list", three_cases, cwd=other, command=NNCTS).stdout.startswith("neg-first")


def test_a_spec_that_reads_the_clock_is_not_kept(cli, three_cases):
    text = three_cases.read_text().replace("name=name", "name=name + str(time.time_ns())")
    three_cases.write_text(f"import time\n{text}")
    assert cli("list", three_cases).stdout != cli("list", three_cases).stdout


def flip_a_value(entry):
    content = entry.read_bytes()
    entry.write_bytes(content.replace(np.float32(-5).tobytes(), np.float32(-6).tobytes()))
    assert entry.read_bytes() != content


DAMAGE = {
    "a value": flip_a_value,
    "cut short": lambda entry: entry.write_bytes(entry.read_bytes()[:-9]),
    "emptied": lambda entry: entry.write_bytes(b""),
    "endless": lambda entry: entry.write_bytes(b"\xff" * 40),
    "a folder": lambda entry: (entry.unlink(), entry.mkdir()),
    "a pipe": lambda entry: (entry.unlink(), os.mkfifo(entry)),
    "no folder": lambda entry: (shutil.rmtree(entry.parent), entry.parent.touch()),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_only_costs_time(cli, three_cases, folder, damage):
    first = cli("run", three_cases)
    DAMAGE[damage](*folder.iterdir())
    again = cli("run", three_cases)
    assert (again.exit_code, again.stderr, facts(again)) == (0, "", facts(first))


def test_an_entry_under_anothers_key_is_not_used(cli, three_cases, write, folder):
    wrong = write("wrong/neg.mod.py", three_cases.read_text().replace("-5, 7", "-5, 8"))
    cli("list", three_cases)
    (right,) = folder.iterdir()
    cli("list", wrong)
    shutil.copy(right, *set(folder.iterdir()) - {right})
    assert cli("run", wrong).outcomes == ["mismatch"] * 3


def test_a_full_disk_only_costs_time(cli, three_cases, folder):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"
    command = [sys.executable, "-B", "-c", f"{limit}\nfrom nncts.__main__ import main; main()"]
    listed = cli("list", three_cases, command=command, env={"PYTHONDONTWRITEBYTECODE": "1"})
    assert (listed.exit_code, len(listed.stdout.split()), list(folder.iterdir())) == (0, 3, [])


def test_a_folder_that_others_can_write_is_not_used(cli, three_cases, folder):
    cli("list", three_cases)
    folder.chmod(0o777)
    assert cli("list", three_cases, command=CACHE_ONLY).exit_code == 77


def test_the_size_is_bounded_and_the_longest_unused_goes(cli, three_cases, write, folder):
    write("config.yaml", "nncts: {cache_mib: 0.25}")
    specs = [write(f"{name}.mod.py", three_cases.read_text()) for name in "abcdef"]
    cli("list", *specs[:4])
    for entry in folder.iterdir():
        os.utime(entry, (1, 1))
    cli("list", specs[0], *specs[4:])
    assert len(list(folder.iterdir())) == 4
    assert cli("list", specs[0], *specs[4:], command=CACHE_ONLY).exit_code == 0


@given(st.binary(max_size=50), st.binary(max_size=50), st.data())
def test_a_changed_byte_is_a_miss(content, attached, data):
    with tempfile.TemporaryDirectory() as name, pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", name)
        cache, attachment, copy = Cache(), Path(name, "attachment"), Path(name, "copy")
        attachment.write_bytes(attached)
        cache.write("key", content, attachment)
        assert (cache.read("key", copy), copy.read_bytes()) == (content, attached)
        entry = Path(name, "nncts/loaded/key")
        changed = bytearray(entry.read_bytes())
        changed[data.draw(st.integers(0, len(changed) - 1))] ^= data.draw(st.integers(1, 255))
        entry.write_bytes(changed)
        assert cache.read("key", copy) is None


@pytest.mark.parametrize("format", ["onnx", "tflite"])
def test_a_model_is_kept_until_it_changes_or_is_damaged(cli, request, tmp_path, folder, format):
    backend = {"onnx": "onnxruntime", "tflite": "litert"}[format]
    request.getfixturevalue(backend)
    model = {"onnx": gated_onnx, "tflite": gated_tflite}[format](tmp_path / f"net.{format}")
    run = "run", model, "-b", backend
    first = cli(*run)
    assert set(first.outcomes) == {"pass"}
    assert facts(cli(*run, command=CACHE_ONLY)) == facts(first)

    entry = max(folder.iterdir(), key=lambda entry: entry.stat().st_size)
    weight, other = weights(1).tobytes(), np.float32(3).tobytes()
    assert weight in entry.read_bytes()
    entry.write_bytes(entry.read_bytes().replace(weight, other))
    assert facts(cli(*run)) == facts(first)

    rewrite(model, model.read_bytes().replace(weight, other))
    assert facts(first) != facts(cli(*run)) == facts(cli(*run, "--no-cache"))


def test_a_models_inputs_and_external_data_count(cli, onnxruntime, tmp_path):
    import onnx

    whole = onnx.load(gated_onnx(tmp_path / "whole.onnx"))
    onnx.save(
        whole, tmp_path / "m.onnx", save_as_external_data=True, location="w", size_threshold=0
    )
    np.save(tmp_path / "x.npy", weights(1, 4, 3, 12))

    def fingerprint(*arguments, **how):
        run = cli("run", "m.onnx", "--case", "m", "-b", "onnxruntime", *arguments, **how)
        assert run.outcomes == ["pass"]
        return run.results[0]["case"]["fingerprint"]

    seen = [fingerprint("--shape", "x=1,4,2,12"), fingerprint("--shape", "x=2,4,2,12")]
    seen.append(fingerprint("--input", "x=x.npy"))
    np.save(tmp_path / "x.npy", weights(1, 4, 3, 12, seed=1))
    seen.append(fingerprint("--input", "x=x.npy"))
    rewrite(tmp_path / "w", np.float32(3).tobytes() + (tmp_path / "w").read_bytes()[4:])
    seen.append(fingerprint("--input", "x=x.npy"))
    assert len(set(seen)) == 5
    assert fingerprint("--input", "x=x.npy", command=CACHE_ONLY) == seen[-1]
    (tmp_path / "w").unlink()
    assert "external data cannot be read" in cli("run", "m.onnx", "--input", "x=x.npy").stdout


def test_a_model_on_which_a_reference_lacked_memory_is_not_kept(cli, onnxruntime, tmp_path):
    nodes = "huge = ConstantOfShape(shape)\ny = Neg(x)"
    for size, exit_code in (2, 0), (2**58, 77):
        model = onnx_model(nodes, "float[2] x", "float[2] y", {"shape": [size]})
        path = save(model, tmp_path / "m.onnx")
        assert cli("list", path).exit_code == 0
        assert cli("list", path, command=CACHE_ONLY).exit_code == exit_code


def test_a_link_that_moves_while_its_model_loads_leaves_no_entry(tmp_path):
    link, store = tmp_path / "latest.onnx", tmp_path / "store"
    for name in "ab":
        (tmp_path / name).write_text(name)
    store.mkdir()
    (store / STORE_FILE).touch()

    def entry(target):
        link.unlink(missing_ok=True)
        link.symlink_to(target)
        return ModelEntry(Cache(), LoadRequest(FileKind.MODEL, bytes(link), "m", str(store)))

    begun, later = entry("a"), entry("b")
    for each in begun, later:
        each.write(Listing())
    assert (entry("a").read(), entry("b").read()) == (None, Listing())


def test_a_rebuilt_library_of_a_reference_changes_the_key(write, tmp_path):
    write("runtime/__init__.py", "")
    code = "from nncts.cache import key_of; print(key_of(packages=('runtime',)))"

    def key():
        return subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path)

    write("runtime/capi/libruntime.so.1", "old")
    first = key()
    write("runtime/capi/__pycache__/other.pyc", "")
    assert key() == first
    write("runtime/capi/libruntime.so.1", "newer")
    assert key() != first


def test_an_interrupted_write_leaves_nothing(folder, monkeypatch):
    monkeypatch.setattr(Path, "replace", Mock(side_effect=KeyboardInterrupt))
    with pytest.raises(KeyboardInterrupt):
        Cache().write("key", b"content")
    assert list(folder.iterdir()) == []
