"""The code in the README and docs/ runs, and the generated pages are current."""

import re
import runpy

import pytest

from anfora import ir
from tests.support.paths import ROOT

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"))


def each_page_with(language):
    """`ranks/test_mpi.py` runs the code of the page on MPI, which needs several ranks."""
    pages = [page for page in PAGES if blocks(page, language) and page.name != "mpi.md"]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@pytest.mark.parametrize("name", ["supported", "rewrites"])
def test_generated_page_is_current(name):
    page = runpy.run_path(str(DOCS / f"generate_{name}.py"))["page"]()
    assert (DOCS / f"{name}.md").read_text() == page, f"run docs/generate_{name}.py"


@each_page_with("python")
@pytest.mark.usefixtures("open_world")
def test_python_prints_what_the_page_shows(page, tmp_path, monkeypatch, capsys):
    """A page's `python` blocks are one script, and its `text` blocks are what that prints."""
    if page.name == "tools.md":
        pytest.importorskip("torch")
    monkeypatch.chdir(tmp_path)
    script = tmp_path / "page.py"
    script.write_text("\n".join(blocks(page, "python")), encoding="utf-8")
    runpy.run_path(str(script))
    assert capsys.readouterr().out == "".join(blocks(page, "text"))


@each_page_with("anf")
def test_listings_are_programs(page):
    for listing in blocks(page, "anf"):
        assert ir.parse(listing).entry.name == "main"


def test_each_file_that_is_mentioned_exists():
    """By any end of its path. The names of users' scripts, in examples, have no folder."""
    folders = ("src", "tests", "docs", "benchmarks", "tools", "examples")
    files = [path for folder in folders for path in (ROOT / folder).rglob("*.*")]
    known = {"/".join(path.parts[-n:]) for path in files for n in range(1, 7)}
    texts = [*PAGES, ROOT / "CONTRIBUTING.md", *(ROOT / "src").rglob("*.py")]
    missing = [
        (path.name, name)
        for path in texts
        for name in re.findall(r"`([\w/]+\.(?:py|ll|js))`", path.read_text(encoding="utf-8"))
        if name not in known
        and ("/" in name or path.suffix == ".py" or path.stem == "architecture")
    ]
    assert missing == []
    pages = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    assert [
        x for x in re.findall(r"`((?:src|tests)/[\w/]+/)`", pages) if not (ROOT / x).is_dir()
    ] == []
