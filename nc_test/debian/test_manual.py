"""The manual's links resolve, and it names all that the command's help does."""

import re

import pytest

from support import paths
from support.commands import ncref
from support.manual import prose

DOCS = sorted((paths.SOURCE / "docs").rglob("*.md"))
PAGES = [*sorted(paths.SOURCE.glob("*.md")), *DOCS, paths.SOURCE / "nc_test/frozen/README.md"]


def links(page):
    """Each (file, anchor) that a page links to within the source."""
    for link in re.findall(r"\]\(([^)\s]+)\)", prose(page)):
        name, _, anchor = link.partition("#")
        if "://" not in name:
            yield (page.parent / name).resolve() if name else page, anchor


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(paths.SOURCE)))
def test_links_resolve(page):
    for file, anchor in links(page):
        assert file.exists()
        assert not anchor or anchor in anchors(file)


def test_the_readme_links_every_page():
    assert set(DOCS) <= {file for file, _ in links(paths.SOURCE / "README.md")}


def test_the_settings_page_has_the_settings_of_the_help():
    in_help = re.findall(r"^  ([A-Z_]+) ", ncref("--help").stdout, re.MULTILINE)
    on_page = re.findall(
        r"^\| `([A-Z_]+)` \|", prose("docs/reference/settings.md").split("\n## ")[0], re.MULTILINE
    )
    assert "LOG" in in_help and sorted(on_page) == sorted(in_help)


@pytest.mark.parametrize(
    ("verb", "page"),
    [
        *((verb, "commands") for verb in ("scan", "link", "info", "verify", "cache")),
        ("copy", "copy"),
    ],
)
def test_a_verbs_page_names_its_options(verb, page):
    options = re.findall(r"^  (--?[a-z-]+)", ncref(verb, "--help").stdout, re.MULTILINE)
    text = prose(f"docs/reference/{page}.md")
    assert options and [option for option in options if f"`{option}" not in text] == []
