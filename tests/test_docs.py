"""What the docs show must run, and their links must lead somewhere."""

import pkgutil
import re

import pytest
from comfyui_server import ROOT

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def test_the_library_example_runs():
    (code,) = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/library.md").read_text("utf-8"), re.S
    )
    exec(code, names := {})
    assert names["take"].pushes[0]["met"] and names["frames"][-1].shape == (352, 640, 3)


def test_the_homes_that_the_library_promises_can_be_imported():
    promise = (ROOT / "docs/library.md").read_text("utf-8").split("So do their homes")[1]
    homes = re.findall(r"`([\w.]+)`", promise)
    assert len(homes) == 11 and all(pkgutil.resolve_name(f"vimf_core.{home}") for home in homes)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if heading:
            titles = re.findall(r"^#+ (.*)", path.read_text("utf-8").lower(), re.M)
            assert heading in [re.sub(r"[^\w -]", "", t).replace(" ", "-") for t in titles]
