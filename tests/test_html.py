"""The HTML report, in headless Chromium."""

import os
import random
import shutil
from urllib.parse import parse_qsl, urlencode

import pytest
from made_up_runs import ABORT, PASS, UNSUPPORTED, result, stored, suite, wrong
from msgspec.structs import replace

from nncts.compare.mismatch import Element, Excerpt, Mismatch
from nncts.graph.info import BackendInfo
from nncts.results.records import LoadError, Mode, Observation, Outcome, SpecRecord
from nncts.results.store import load_run, save_run

PHONE = {"width": 360, "height": 640}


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


@pytest.fixture(scope="module")
def context(browser):
    """One window for all tests, which a blank page keeps open. A window costs more than a test."""
    with browser.new_context(offline=True) as context:
        context.new_page()
        yield context


@pytest.fixture
def show(context, cli, tmp_path):
    """Opens the page that a command writes. It must raise no error and ask for no other file."""
    troubles = []
    path = tmp_path / "report.html"

    def open_page(*arguments, at=""):
        cli(*arguments, "--html", path)
        page = context.new_page()
        page.on("pageerror", troubles.append)
        page.on("console", troubles.append)
        page.on("request", lambda asked: path.name in asked.url or troubles.append(asked))
        page.goto(path.as_uri() + at)
        return page

    yield open_page
    for page in context.pages[1:]:
        page.close()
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


def opened(page):
    return page.locator(".case[open] .name").all_text_contents()


def address(page):
    return dict(parse_qsl(page.evaluate("location.hash")[1:]))


def controls(page):
    """The search field and the menus that are set."""
    entries = page.evaluate("[...new FormData(document.getElementById('filters'))]")
    return {name: value for name, value in entries if value}


def focused(page):
    return page.evaluate("document.activeElement.title || document.activeElement.textContent")


def focus_is_in_sight(page):
    """Whether nothing covers the corners of what has the focus."""
    return page.evaluate(
        """() => {
          const { left, top, right, bottom } = document.activeElement.getBoundingClientRect();
          return [[left + 3, top + 3], [right - 3, bottom - 3]].every(
            (corner) => document.activeElement.contains(document.elementFromPoint(...corner)));
        }"""
    )


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def edit_address(page, fragment):
    page.goto(page.url.partition("#")[0] + fragment)


def rows_of_matrix(page):
    return page.locator("#matrix tbody th").all_text_contents()[1:]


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
    assert rows_of_matrix(page) == ["ADD", "LESS"]
    page.click(".group:has-text('LESS on int32 inputs')")
    assert [name[:10] for name in names(page)] == ["less_int32"] * 4
    page.check("[name=matrix][value=all]")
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
    assert page.locator(".verdict").all_text_contents() == ["8 failed", "All 240 passed"]
    page.click(".case summary")
    assert address(page).items() >= {"case": "add_float16", "on": "other"}.items()
    edit_address(page, "#case=add_float16&on=other")
    assert page.inner_text(".case[open] .badge") == "pass"


def test_standings_against_a_baseline(show, cli, mixed, tmp_path):
    cli("report", mixed, "--baseline", "known.yaml", "--update-baseline")
    now = suite(lambda op, type, **_: type == "int32" and op in ("LESS", "TILE") and ABORT)
    page = show("report", stored(tmp_path / "now.json", now), "--baseline", "known.yaml")
    assert page.locator(".group .badge").all_text_contents() == ["known"]
    assert page.locator(".group .place").all_text_contents() == ["2.", "1."]
    cells = [page.get_attribute(f"[title^='{op}, int32']", "class") for op in ("LESS", "TILE")]
    assert cells == ["cell known", "cell failed"]
    page.select_option("[name=outcome]", "fails the build")
    assert found(page) == "8 of 240 cases"
    page.click(".run a:has-text('now passes: 4')")
    page.click(".case summary")
    assert "the baseline has mismatch" in page.inner_text(".detail")
    assert controls(page) == {"baseline": "now passes"}
    page.click(".run a:has-text('new failure: 4')")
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
    for summary in reversed(page.locator(".case summary").all()):
        summary.click()
        assert page.locator("#foreign").count() == 0
    page.reload()
    assert opened(page) == [text]
    assert names(page) == [text, "__proto__"]
    assert text in page.title()
    assert text + "\\x1b[2J" in page.locator("pre").all_text_contents()
    for key in "search", "case", "operation", "matrix", text:
        edit_address(page, "#" + urlencode({key: f"{text}!"}))
        assert text in page.text_content("#notices") + page.input_value("[name=search]")
        assert page.locator("#foreign").count() == 0


def test_ten_thousand_failures_make_a_small_page_that_draws_few_of_them(show, tmp_path):
    failure = wrong()
    results = [result(f"case_{n}", failure, position=n) for n in range(9999)]
    results.append(result("rare", failure, ("TILE",), position=9999))
    page = show("report", stored(tmp_path / "run.json", results))
    assert (tmp_path / "report.html").stat().st_size < 15_000_000
    assert len(names(page)) == 100
    page.press("#more", "Enter")
    assert len(names(page)) == 200
    assert "case_100" in focused(page) and focus_is_in_sight(page)
    edit_address(page, "#case=case_9000")
    assert opened(page) == ["case_9000"] and len(names(page)) == 101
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
    assert opened(page) == ["net/gate0"]
    page.go_back()
    assert focused(page).startswith("net/gate0: off by")
    press(page, "Home", "Enter")
    assert opened(page) == ["net/x0"]


def test_the_verdict_and_the_notes_on_a_run_are_in_words(show, cli, mixed):
    cli("report", mixed, "--baseline", "known.yaml", "--update-baseline")
    run = load_run(mixed)
    run.conditions = replace(run.conditions, modes=(Mode.PLAIN, Mode.TWICE), fuzz_seed=0)
    run.carried_over = 7
    save_run(run, mixed)
    page = show("report", mixed, "--baseline", "known.yaml")
    assert page.inner_text(".run h2") == "No new failures; 8 known on driver"
    assert "No new failures; 8 known" in page.title()
    notes = page.locator(".run .note").all_text_contents()
    assert {"resumed", "modes"} <= {note.partition(":")[0] for note in notes}
    assert "random cases of seed 0" in page.inner_text(".run")
    assert page.locator(".run .failed").count() == 0


def test_the_verdict_needs_no_script(browser, cli, mixed, tmp_path):
    cli("report", mixed, "--html", "report.html")
    with browser.new_context(java_script_enabled=False, offline=True) as context:
        page = context.new_page()
        page.goto((tmp_path / "report.html").as_uri())
        text = page.inner_text("body")
    assert text.startswith("driver: 8 failed") and "needs JavaScript" in text


def test_the_matrix_says_what_it_hides_and_unsupported_cases_have_reasons(show, mixed):
    page = show("report", mixed)
    hidden = "This view hides 10 of 12 operations, including 1 with unsupported cases."
    assert page.inner_text("#matrix-hidden") == hidden
    assert page.text_content("[title^='All operations, float16']") == "✓40✗4○4"
    page.get_by_label("with unsupported cases (1)").check()
    assert rows_of_matrix(page) == ["PAD"]
    assert "including 2 with failures" in page.inner_text("#matrix-hidden")
    page.click("#reasons a:has-text('no such kernel')")
    assert found(page) == "20 of 240 cases"
    assert address(page) == {"reason": "no such kernel", "matrix": "unsupported"}


def test_an_exact_comparison_names_no_tolerance_and_keeps_every_digit(show, tmp_path):
    expected, actual = 2**53 + 1, 2**53
    worst, excerpt = Element((0,), expected, actual, 0.0), Excerpt(0, (expected,), (actual,), (4,))
    mismatch = Mismatch("values", "1 is wrong", 0, (1,), 1, "int64: exact", (worst,), excerpt)
    observed = Observation(Outcome.MISMATCH, "1 is wrong", error=4.0, mismatches=(mismatch,))
    page = show("report", stored(tmp_path / "run.json", [result("big", observed)]), at="#case=big")
    details = page.inner_text(".detail")
    assert "off by 1 where it must be exact" in details and "times" not in details
    cells = page.locator(".worst td").all_text_contents()
    assert cells == ["[0]", str(expected), str(actual), "1", "exact"]
    assert page.locator(".heat").count() == 0


def test_search_finds_what_the_page_shows_and_names_the_other_filters(show, mixed):
    page = show("report", mixed)
    for words, count in ("crash", 4), ("unsupported", 20), ("passed", 212), ("nan", 4):
        page.fill("[name=search]", words)
        assert found(page) == f"{count} of 240 cases"
    for group in page.locator("#causes .group").all():
        page.fill("[name=search]", " ".join(group.inner_text().split()[1:]))
        assert found(page) == "4 of 240 cases"
    page.click(".group:has-text('LESS')")
    page.fill("[name=search]", "pad")
    status = page.locator("#found").locator("..").inner_text()
    assert "0 of 240 cases, filtered by Cause: “crash: LESS on int32" in status
    assert "This filter hides 20 cases that the search finds" in status
    page.click("text=Search all cases")
    assert (found(page), controls(page)) == ("20 of 240 cases", {"search": "pad"})


def test_a_link_opens_its_case_in_another_run_too(show, mixed, tmp_path):
    page = show("report", mixed)
    page.click(".case summary:has-text('less_int32_nchw')")
    assert address(page) == {"case": "less_int32_nchw"}
    later = stored(tmp_path / "later.json", suite(lambda **_: PASS)[::-1])
    page = show("report", later, at=page.evaluate("location.hash"))
    assert opened(page) == ["less_int32_nchw"]
    assert "less_int32_nchw" in focused(page) and focus_is_in_sight(page)
    assert page.inner_text("#notices") == ""


def test_links_tell_cases_of_one_name_apart(show, tmp_path):
    results = [result("add", Observation(Outcome.ERROR, f"no. {n}"), position=n) for n in range(3)]
    run = load_run(stored(tmp_path / "run.json", results))
    run.specs["other"] = SpecRecord("other.mod.py", "other.mod.py")
    run.results[2] = replace(results[2], spec="other")
    save_run(run, tmp_path / "run.json")
    page = show("report", tmp_path / "run.json", at="#case=add")
    assert "3 cases have the name “add”" in page.inner_text("#notices")
    for n in 2, 1, 0:
        page.click(f"summary:has-text('no. {n}')")
        page.reload()
        assert page.inner_text(".case[open] .gist") == f"no. {n}"
        assert page.inner_text("#notices") == ""


def test_back_and_forward_retrace_any_steps(show, mixed):
    page, draw = show("report", mixed), random.Random(1)

    def click_one(selector):
        choices = page.locator(selector)
        if count := choices.count():
            choices.nth(draw.randrange(count)).click()

    def seen():
        return address(page), controls(page), names(page), opened(page), rows_of_matrix(page)

    steps = [
        *(
            lambda selector=selector: click_one(selector)
            for selector in (".group", ".cell", ".counts a", ".case summary", "[name=matrix]")
        ),
        lambda: page.select_option("[name=type]", index=draw.randrange(6)),
        lambda: [page.fill("[name=search]", draw.choice(["nchw", "int"])), press(page, "Enter")],
    ]
    trail = [seen()]
    for step in draw.sample(steps * 2, 2 * len(steps)):
        step()
        trail += [now] if (now := seen()) != trail[-1] else []
        assert controls(page).items() <= address(page).items()
    assert len(trail) > 8
    page.goto("about:blank")
    for expected in reversed(trail):
        page.go_back()
        assert seen() == expected
    for expected in trail[1:]:
        page.go_forward()
        assert seen() == expected


def test_typing_is_one_step_of_the_history(show, mixed):
    page = show("report", mixed, at="#type=int32")
    page.locator("[name=search]").press_sequentially("less nchw")
    page.wait_for_url(lambda url: url.endswith("search=less+nchw"))
    assert found(page) == "2 of 240 cases"
    page.go_back()
    assert (found(page), controls(page)) == ("48 of 240 cases", {"type": "int32"})
    page.locator("[name=search]").press_sequentially("tile")
    page.go_back()
    assert controls(page) == address(page) == {"type": "int32"}


def test_a_stale_or_malformed_address_is_explained(show, mixed):
    page = show("report", mixed)
    for fragment, notice in {
        "case=gone": "This report has no case named “gone”.",
        "operation=LSTM": "no case with Operation: “LSTM”, so that filter is off",
        "cause=crash: MUL": "no case with Cause: “crash: MUL”",
        "rows=1e9": "cannot use: “rows=1e9”",
        "matrix=constructor": "cannot use: “matrix=constructor”",
        "__proto__=1": "cannot use: “__proto__=1”",
        "%E0%A4%&&": "cannot use",
        "case=add_float32": "The open case does not match",
    }.items():
        edit_address(page, f"#type=int32&{fragment}")
        assert notice in focused(page) and focus_is_in_sight(page)
        assert (found(page), controls(page)) == ("48 of 240 cases", {"type": "int32"})
    page.click("#clear")
    assert page.inner_text("#notices") == ""


def test_the_keyboard_reaches_a_cause_its_heat_map_and_its_command(show, mixed):
    page = show("report", mixed)
    press(page, "Tab", "Enter", "Tab")
    cause = focused(page)
    assert "ADD on float16" in cause
    press(page, "Enter")
    assert focused(page).startswith("mismatchadd_float16") and focus_is_in_sight(page)
    press(page, "Enter", "Tab")
    assert page.inner_text(".readout") == "[3, 15, 3] expected 1.5, got nan (wrong)"
    press(page, "ArrowLeft", "ArrowUp")
    assert page.inner_text(".readout") == focused(page) == "[3, 7, 2] expected 1.5, got 1.5"
    press(page, "Tab")
    assert focused(page).startswith("nncts run ") and focus_is_in_sight(page)
    press(page, "Tab")
    assert focused(page) == "Copy command"
    page.go_back()
    assert focused(page).startswith("mismatchadd_float16") and not opened(page)
    page.go_back()
    assert focused(page) == cause and focus_is_in_sight(page)


def test_the_matrix_is_one_stop_and_its_headings_never_cover_the_focus(show, mixed, tmp_path):
    other = stored(tmp_path / "other.json", suite(lambda **_: PASS), "other")
    page = show("report", mixed, other, at="#matrix=all")
    page.set_viewport_size({"width": 660, "height": 300})
    page.focus("[name=matrix]:checked")
    press(page, "Tab", "Control+End")
    assert focused(page).startswith("TILE, quant8_asymm_signed, other")
    for key in ["ArrowUp"] * 11 + ["ArrowLeft"] * 9:
        press(page, key)
        assert focus_is_in_sight(page)
    assert focused(page).startswith("ADD, float16, driver")
    press(page, "Tab")
    assert page.evaluate("document.activeElement.name") == "search"
    press(page, "Shift+Tab", "Enter")
    assert controls(page) == {"run": "driver", "operation": "ADD", "type": "float16"}


@pytest.mark.parametrize("over_http", [False, True])
def test_copy_buttons_fill_the_clipboard(show, mixed, tmp_path, over_http):
    page = show("report", mixed)
    place = page.url
    if over_http:
        # The browser gets the file from the test, so no server is asked.
        place = "http://ci.invalid/report.html"
        page.route(place, lambda route: route.fulfill(path=tmp_path / "report.html"))
    page.goto(f"{place}#outcome=crash&case=less_int32")
    assert page.evaluate("Boolean(navigator.clipboard)") != over_http
    texts = {"command": page.inner_text(".command"), "link": f"{place}#case=less_int32"}
    for what, text in texts.items():
        page.press(f"text=Copy {what}", "Enter")
        page.wait_for_selector(f"text=Copied the {what}.")
        assert focused(page) == f"Copy {what}"
        page.evaluate("document.body.append(document.createElement('textarea'))")
        page.locator("textarea").last.press("ControlOrMeta+V")
        assert page.locator("textarea").last.input_value() == text


def test_a_phone_shows_messages_and_counts_within_its_width(show, mixed):
    page = show("report", mixed, at="#case=add_float16_nchw_all_inputs_as_internal")
    page.set_viewport_size(PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    assert page.locator(".case[open] .gist").bounding_box()["width"] > 300
    page.focus("#matrix [tabindex='0']")
    for key in ["ArrowDown", *["ArrowRight"] * 5]:
        press(page, key)
        assert focus_is_in_sight(page)
    assert focused(page).startswith("ADD, quant8_asymm_signed")
    assert page.eval_on_selector("#matrix-box", "box => box.scrollWidth === box.clientWidth")
