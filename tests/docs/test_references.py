"""The command reference matches the program, and whatever points at a page finds it."""

import re
import subprocess
import sys

from conftest import BUILD, ROOT

# tests/compat keeps the exact text of earlier releases, which names their pages.
LISTING = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", ":!tests/compat"]


def project_files():
    names = subprocess.check_output(LISTING, cwd=ROOT, text=True).split("\0")
    return [ROOT / name for name in names if (ROOT / name).is_file()]


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text())


def anchors(page):
    titles = re.findall(r"^#+ (.*)", prose(page), re.M)
    return [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]


def leads_somewhere(path, anchor):
    """An anchor that two headings share would lead to the first, which may be the wrong one."""
    return path.exists() and (not anchor or anchors(path).count(anchor) == 1)


def test_the_command_reference_is_what_the_program_prints():
    command = [sys.executable, ROOT / "ci/cli_reference.py", BUILD / "bench"]
    fresh = subprocess.check_output(command, text=True)
    assert "### `bench baseline save`" in fresh
    assert (ROOT / "docs/reference/cli.md").read_text() == fresh, (
        f"the page is stale; run: ci/cli_reference.py {BUILD / 'bench'} > docs/reference/cli.md"
    )


def test_every_relative_link_leads_to_a_file_and_a_heading():
    links = [
        (page, file, anchor)
        for page in project_files()
        if page.suffix == ".md"
        for file, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose(page))
    ]
    assert len(links) > 100
    assert not [
        f"{page.relative_to(ROOT)}: {file}#{anchor}"
        for page, file, anchor in links
        if not leads_somewhere(page.parent / (file or page.name), anchor)
    ]


def test_every_page_that_a_file_names_exists():
    pattern = r"(?<![\w/-])(docs/[\w/-]+(?:\.\w+)?)(?:#([\w-]+))?"
    named = [
        (path, file, anchor)
        for path in project_files()
        for file, anchor in re.findall(pattern, path.read_text(errors="ignore"))
    ]
    assert len(named) > 20
    assert not [
        f"{path.relative_to(ROOT)}: {file}#{anchor}"
        for path, file, anchor in named
        if not leads_somewhere(ROOT / file, anchor)
    ]
