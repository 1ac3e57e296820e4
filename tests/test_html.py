"""The HTML report, in headless Chromium."""

import os
import shutil

import pytest
from made_up_runs import ABORT, PASS, UNSUPPORTED, result, stored, suite, wrong

from nncts.graph.info import BackendInfo
from nncts.results.records import LoadError, Observation, Outcome


@pytest.fixture(scope="module")
def browser():
    programs = filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"]))
    program = next(programs, None)
    if program is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=program, args=["--disable-gpu", "--disable-quic"]
        )


@pytest.fixture
def show(browser, cli, tmp_path):
    """Opens the page that a command writes. It must raise no error and ask for no other file."""
    context = browser.new_context(offline=True)
    troubles = []
    path = tmp_path / "report.html"

    def open_page(*arguments):
        cli(*arguments, "--html", path)
        page = context.new_page()
        page.on("pageerror", troubles.append)
        page.on("console", troubles.append)
        page.on("request", lambda asked: asked.url == path.as_uri() or troubles.append(asked))
        page.goto(path.as_uri())
        return page

    yield open_page
    context.close()
    assert not troubles


@pytest.fixture
def mixed(tmp_path):
    def observe(op, type, **_):
        failures = {("ADD", "float16"): wrong("constant offset: +1"), ("LESS", "int32"): ABORT}
        return UNSUPPORTED if op == "PAD" else failures.get((op, type))

    return stored(tmp_path / "mixed.json", suite(observe))


def names(page):
    return page.locator(".case .name").all_text_contents()


def found(page):
    return page.text_content("#found")


def test_a_failure_shows_its_values_heat_map_and_command(show, write):
    spec = write(
        "neg.mod.py",
        """
        x = Input("x", "TENSOR_FLOAT32", "{1, 4, 4, 3}")
        y = Output("y", "TENSOR_FLOAT32", "{1, 4, 4, 3}")
        Model().Operation("NEG", x).To(y)
        values = [n + 1 for n in range(48)]
        Example({x: values, y: [-n for n in values]}).DisableLifeTimeVariation()
        """,
    )
    page = show("run", spec, "--backend", "faulty_backends:Faulty", "-o", "fault=channel")
    page.click(".case summary")
    assert "only channel 1 of 3" in page.inner_text(".explanation")
    assert page.locator(".worst tr").count() == 6
    heat = page.eval_on_selector_all(".heat span", "cells => cells.map(c => c.className)")
    assert heat == ["right", "wrong", "right"] * 16
    page.locator(".heat span").nth(14).hover()
    assert page.inner_text(".readout") == "[0, 1, 0, 2] expected -15, got -15"
    assert "neg.mod.py --case neg --backend faulty_backends:Faulty" in page.inner_text(".command")


def test_groups_cells_search_and_filters_narrow_the_list(show, mixed):
    page = show("report", mixed)
    assert found(page) == "240 of 240 cases"
    assert names(page)[0] == "add_float16"
    assert page.locator("#matrix tbody th").all_text_contents() == ["ADD", "LESS"]
    page.click(".group:has-text('LESS on int32 inputs')")
    assert [name[:10] for name in names(page)] == ["less_int32"] * 4
    page.uncheck("#failing-only")
    page.click(".cell[title='PAD, float32, driver: 4 unsupported']")
    assert [name[:11] for name in names(page)] == ["pad_float32"] * 4
    page.click("#clear")
    page.fill("[name=search]", "OFFSET nchw")
    assert names(page) == ["add_float16_nchw", "add_float16_nchw_all_inputs_as_internal"]
    page.fill("[name=search]", "")
    page.select_option("[name=outcome]", "any failure")
    assert found(page) == "8 of 240 cases"


def test_runs_stand_side_by_side(show, mixed, tmp_path):
    other = stored(tmp_path / "other.json", suite(lambda **_: PASS), "other")
    page = show("report", mixed, other)
    cells = page.locator(".cell[title^='ADD, float16']")
    assert cells.all_text_contents() == ["✗4", "✓4"]
    cells.last.click()
    assert page.locator(".case .badge").all_text_contents() == ["pass"] * 4
    assert page.locator(".run header .badge").all_text_contents()[1] == "All 240 passed"


def test_standings_against_a_baseline(show, cli, mixed, tmp_path):
    cli("report", mixed, "--baseline", "known.yaml", "--update-baseline")
    now = suite(lambda op, type, **_: type == "int32" and op in ("LESS", "TILE") and ABORT)
    page = show("report", stored(tmp_path / "now.json", now), "--baseline", "known.yaml")
    assert page.locator(".group .badge").all_text_contents() == ["known"]
    page.click(".run button:has-text('now passes: 4')")
    page.click(".case summary")
    assert "Baseline: the baseline has mismatch" in page.inner_text(".detail")
    page.click(".run button:has-text('new failure: 4')")
    assert names(page)[0] == "tile_int32"


def test_a_run_without_results_still_shows_what_went_wrong(show, tmp_path):
    broken = [LoadError("spec.mod.py", 3, "no such name")]
    page = show("report", stored(tmp_path / "run.json", [], incomplete="cut", load_errors=broken))
    card = page.inner_text(".run")
    assert "Incomplete: cut" in card
    assert "spec.mod.py:3: no such name" in card


def test_foreign_text_stays_text(show, tmp_path):
    text = '</script><!--<script><i id="foreign">$data ${x} &amp; "\u2028'
    failure = Observation(Outcome.ERROR, text, log=text + "\x1b[2J", rewrites=(text,))
    path = stored(
        tmp_path / "run.json",
        [result(text, failure, (text,), text), result("__proto__", wrong(text, text))],
        text,
        text,
        driver=BackendInfo(text),
        labels={text: text},
        incomplete=text,
        load_errors=[LoadError("spec.mod.py", 1, text)],
    )
    page = show("report", path)
    for summary in page.locator(".case summary").all():
        summary.click()
    assert page.locator("#foreign").count() == 0
    assert names(page) == [text, "__proto__"]
    assert text in page.title()
    assert text + "\\x1b[2J" in page.locator("pre").all_text_contents()


def test_ten_thousand_failures_make_a_small_page_that_draws_few_of_them(show, tmp_path):
    failure = wrong()
    results = [result(f"case_{n}", failure, position=n) for n in range(9999)]
    results.append(result("rare", failure, ("TILE",), position=9999))
    page = show("report", stored(tmp_path / "run.json", results))
    assert (tmp_path / "report.html").stat().st_size < 15_000_000
    assert len(names(page)) == 100
    page.click("#more")
    assert len(names(page)) == 200
    for name, cells in ("case_9998", 0), ("rare", 256):
        page.fill("[name=search]", name)
        page.click(".case summary")
        assert page.locator(".heat span").count() == cells
        assert "nan" in page.inner_text(".worst")


def test_colours_follow_the_readers_scheme(show, mixed):
    page = show("report", mixed)
    for scheme, is_light in ("light", True), ("dark", False):
        page.emulate_media(color_scheme=scheme)
        colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
        assert (int(colour.removeprefix("rgb(").partition(",")[0]) > 128) == is_light


def test_a_models_errors_are_plotted_against_their_bounds(show, onnxruntime, tmp_path):
    from small_models import gated_onnx

    model = gated_onnx(tmp_path / "net.onnx")
    page = show("run", model, "-b", "model_drivers:Onnx", "-o", "fault=node")
    assert "first wrong node: net/gate0" in page.locator(".model").inner_text()
    bound = float(page.locator(".plot line.bound").get_attribute("y1"))
    wrong, right = (page.locator(f".plot circle.alone.{kind}") for kind in ("failed", "passed"))
    assert float(wrong.get_attribute("cy")) < bound
    assert [float(dot.get_attribute("cy")) > bound for dot in right.all()] == [True] * 5
    wrong.click()
    assert "net/gate0" in names(page) and "net/conv0" not in names(page)
