"""Sphinx's settings for `make docs`.

The source is the repository's root, so a link that works there works on the site. The pages have
no directives: the menu is made from the tables under "Documentation" in the README.
"""

import re
import shutil
from importlib import metadata

from pygments.lexers.special import TextLexer

project, release = "Anfora", metadata.version("anfora")
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
root_doc = "README"
include_patterns = ["*.md", "docs/*.md", "docs/site/*.rst"]
myst_heading_anchors = 6
smartquotes = False

default_role = "literal"  # Docstrings quote code as Markdown does.
autodoc_default_options = {"members": True}
autodoc_typehints = "none"
add_module_names = False

html_theme = "furo"
html_copy_source = html_show_copyright = False

REFERENCE = "docs/site/reference"


def add_menu(app, name, source):
    """Give the README a toctree for each table. Pages that none lists go under "More"."""
    if name != root_doc:
        return
    _, tables = source[0].split("\n## Documentation\n")
    groups = {
        caption: re.findall(r"(?m)^\| \[(.+?)\]\((.+?)\.md\)", table)
        for caption, table in re.findall(r"(?ms)^### (.+?)$(.*?)(?=^#|\Z)", tables)
    }
    groups["Reference"].append(("Docstrings", REFERENCE))
    listed = {root_doc, *(page for links in groups.values() for _, page in links)}
    menus = {name: [f"{title} <{page}>" for title, page in groups[name]] for name in groups}
    menus["More"] = sorted(app.env.found_docs - listed)
    for caption, entries in menus.items():
        lines = ["```{toctree}", ":hidden:", f":caption: {caption}", *entries, "```"]
        source[0] += "\n\n" + "\n".join(lines)


def add_index(app, error):
    if error is None:
        shutil.copyfile(app.outdir / f"{root_doc}.html", app.outdir / "index.html")


def setup(app):
    app.add_lexer("anf", TextLexer)
    app.connect("source-read", add_menu)
    app.connect("build-finished", add_index)
