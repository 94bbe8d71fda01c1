"""`explain`, its page in a real browser, and the command line."""

import importlib
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from playwright.sync_api import sync_playwright
from workloads import heat_2d

import anfora
from anfora import ir
from anfora.cli import main
from tests.support.paths import TESTS

SAMPLE = TESTS / "optimizer/rewrites/convert_switch/whole_result_is_selected.anf"
HOSTILE = "</script><img src=x onerror=alert(1)><!-- /*data*/ &amp;"


@pytest.fixture(scope="module")
def report():
    return anfora.explain(anfora.grad(heat_2d.objective), *heat_2d.make_args("small"))


def test_stages_are_programs(report):
    assert "grad(" in report.ir("source")
    assert "grad(" not in report.ir()
    assert "independent" in report.ir("lowered")
    assert "define ptr @call" in report.ir("llvm")
    assert ir.parse(report.ir("promote")).entry.name == "main"
    with pytest.raises(ValueError, match="choose from source"):
        report.ir("optimized")


def test_summary_says_what_matters_for_speed(report):
    assert report.fired["add_in_place"] == 1
    assert report.fired["convert_switch"] == 0
    for part in (
        "fused loops:",
        "remaining copies:",
        "heat_2d.py:13, in objective: f64[12,12] per trip",
    ):
        assert part in str(report)


def test_explain_runs_nothing():
    x = np.ones(3)
    anfora.explain(anfora.jit(lambda x: x.fill(0)), x)
    assert x.sum() == 3
    with pytest.raises(TypeError, match="compiled function"):
        anfora.explain(np.sum, x)


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None and not os.environ.get("CI"):
        pytest.skip("the page is tested with Chromium, which is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def page(browser):
    page, faults = browser.new_page(), []
    page.on("pageerror", faults.append)
    page.on("dialog", faults.append)
    page.on("request", faults.append)
    page.on("console", lambda message: faults.append(message.text))
    yield page
    page.close()
    assert faults == []


def test_source_line_and_its_nodes_are_linked(page, report):
    page.set_content(report.html())
    page.locator("#source .line", has_text="kappa = np.exp(params)").click()
    assert any("= exp(" in text for text in page.locator("#ir .linked").all_inner_texts())
    page.locator("#ir .line", has_text=" loop(").click()
    assert "for _ in range(steps)" in page.locator("#source .linked").inner_text()


def test_pass_shows_what_it_changed(page, report):
    page.set_content(report.html())
    assert page.locator("#ir .added, #ir .removed").count() == 0
    page.locator(".step", has_text="expand_gradients").click()
    assert page.locator("#ir .removed", has_text="= grad(").count() == 1
    assert page.locator("#ir .added", has_text="tape_push(").count() == 1


def test_moved_statement_is_shown_once(page, report):
    page.set_content(report.html())
    page.locator(".step", has_text="hoist_invariants").first.click()
    assert page.locator("#ir .moved", has_text="= multiply(%dt").count() == 1
    assert page.locator("#ir .added, #ir .removed").count() == 0


@pytest.mark.parametrize("width", [380, 800, 1400])
def test_every_view_fits_the_window(page, report, width):
    page.set_viewport_size({"width": width, "height": 720})
    page.set_content(report.html())
    page.locator(".step", has_text="expand_gradients").click()
    for tab in page.get_by_role("tab").all():
        tab.click()
        for pane in page.locator("html, #source, .view:visible").all():
            assert pane.evaluate("pane => pane.scrollWidth <= pane.clientWidth")
            assert pane.bounding_box()["width"] > 350


def test_drawing_rules_and_speed(page, report):
    page.set_content(report.html())
    page.get_by_role("tab", name="Graph").click()
    page.locator("#drawing select").select_option("@body")
    page.locator("#drawing .node", has_text="multiply").last.click()
    assert "u[1:-1, 1:-1] +=" in page.locator("#source .linked").inner_text()
    page.get_by_role("tab", name="Rules").click()
    assert page.locator("#rules tr", has_text="add_in_place").inner_text().split()[-1] == "1"
    page.get_by_role("tab", name="Speed").click()
    page.locator("#speed tr", has_text="per trip:").click()
    assert "laplacian =" in page.locator("#source .linked").inner_text()


@pytest.mark.parametrize("in_notebook", [False, True])
def test_users_text_stays_text(page, tmp_path, monkeypatch, in_notebook):
    name = f"hostile_{in_notebook}"
    (tmp_path / f"{name}.py").write_text(f"def f(d):\n    return d[{HOSTILE!r}] * 2\n")
    monkeypatch.syspath_prepend(tmp_path)
    function = importlib.import_module(name).f
    function.__name__ = HOSTILE
    report = anfora.explain(anfora.jit(function), {HOSTILE: 1.0})
    page.set_content(report._repr_html_() if in_notebook else report.html())
    root = page.frame_locator("iframe") if in_notebook else page
    for part in ("#title", "#source", "#ir"):
        assert HOSTILE in root.locator(part).inner_text()
    assert root.locator("img").count() == 0


def test_opt_prints_the_result_and_counts(capsys):
    assert main(["opt", str(SAMPLE), "--passes", "convert_switch", "--stats"]) == 0
    out, err = capsys.readouterr()
    assert out == SAMPLE.with_suffix(".after.anf").read_text()
    assert err.splitlines() == ["nodes: 4 -> 5", "convert_switch: 1"]


def test_opt_prints_after_each(capsys):
    assert main(["opt", str(SAMPLE), "--passes", "fold,convert_switch", "--print-after-each"]) == 0
    _, *listings = capsys.readouterr().out.split("# after ")
    assert [("@then" in text, text.split()[0]) for text in listings] == [
        (True, "fold"),
        (False, "convert_switch"),
    ]


def test_opt_without_passes_prints_the_canonical_text(capsys):
    assert main(["opt", str(SAMPLE), "--print-after-each"]) == 0
    assert capsys.readouterr().out == ir.to_text(ir.load(SAMPLE))


def test_opt_takes_passes_more_than_once(capsys):
    assert main(["opt", str(SAMPLE), "--passes", "convert_switch", "--passes", "fold"]) == 0
    assert "@then" not in capsys.readouterr().out


def test_opt_writes_utf8_in_any_locale():
    sample = TESTS / "ir/samples/containers.anf"
    command = [sys.executable, "-m", "anfora", "opt", str(sample)]
    out = subprocess.check_output(command, env={**os.environ, "PYTHONIOENCODING": "ascii"})
    assert "größe" in out.decode()


def test_opt_stops_quietly_when_its_reader_does():
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "anfora", "opt", str(SAMPLE)]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, text=True, check=False)
    os.close(writer)
    assert (done.returncode, done.stderr) == (1, "")


def test_opt_lists_every_pass_with_a_summary(capsys):
    assert main(["opt", "--list"]) == 0
    out = capsys.readouterr().out
    assert all(summary and summary in out for summary in anfora.opt.passes().values())


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["opt", str(SAMPLE), "--passes", "inlin"], "Is it inline?"),
        (["opt", "missing.anf"], "missing.anf"),
        (["opt", __file__], "test_report.py:"),
        (["opt", str(SAMPLE.parent)], "directory"),
        (["explain", "--output", __file__, __file__], "File exists"),
        (["explain", "missing.py"], "no script missing.py"),
    ],
)
def test_bad_command(capsys, args, message):
    assert main(args) == 1
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("args", [[], ["opt"], ["opt", str(SAMPLE), "--list"], ["explain"]])
def test_bad_usage(capsys, args):
    with pytest.raises(SystemExit, match="2"):
        main(args)
    assert capsys.readouterr().err.startswith("usage: anfora")


def test_explain_keeps_its_pages_when_the_script_fails(tmp_path):
    (tmp_path / "script.py").write_text(
        "import anfora\ndef inverse(x):\n    return 1 / x\nanfora.jit(inverse)(0.0)\n"
    )
    command = [sys.executable, "-m", "anfora", "explain", "--output", "my pages", "script.py"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 1
    assert "line 3, in inverse" in done.stderr
    assert "ZeroDivisionError" in done.stderr
    assert "runpy" not in done.stderr
    assert [path.name for path in (tmp_path / "my pages").iterdir()] == ["1-inverse.html"]


def test_explain_reports_on_all_that_a_script_compiles(tmp_path):
    (tmp_path / "script.py").write_text(
        "import sys, anfora\n"
        "def square(x):\n    return x * x\n"
        "x = float(sys.argv[2])\n"
        "print(anfora.jit(square)(x), anfora.grad(square)(x))\n"
        "sys.exit(3)\n"
    )
    command = [sys.executable, "-m", "anfora", "explain", "script.py", "--at", "3"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout) == (3, "9.0 6.0\n")
    assert "grad(square): compiled in" in done.stderr
    pages = sorted(path.name for path in (tmp_path / "anfora-explain").iterdir())
    assert pages == ["1-square.html", "2-grad-square.html"]
