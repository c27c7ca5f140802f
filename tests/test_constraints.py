"""tools/constraints.txt pins all that the tests need. `python3 tools/run.py pin` adds to it."""

import importlib.metadata
import runpy

import pytest
from comfyui_server import ROOT
from comfyui_source import CONSTRAINTS, comfyui_requirements
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

SYSTEMS = [("linux", "x86_64"), ("win32", "AMD64"), ("darwin", "arm64")]


def applying(lines, environment):
    parsed = (Requirement(line) for line in lines if line.strip() and not line.startswith("#"))
    return [each for each in parsed if not each.marker or each.marker.evaluate(environment)]


@pytest.mark.parametrize(("system", "machine"), SYSTEMS)
@pytest.mark.parametrize("python", ["3.14", "3.15"])
def test_every_requirement_has_one_pin_that_meets_it(python, system, machine):
    environment = {"python_version": python, "python_full_version": f"{python}.0"}
    environment |= {"sys_platform": system, "platform_machine": machine}
    pins = applying(CONSTRAINTS.read_text().splitlines(), environment)
    versions = {pin.name: str(pin.specifier).removeprefix("==") for pin in pins}
    assert len(versions) == len(pins)
    lines = importlib.metadata.requires("vimf") + comfyui_requirements()
    lines += runpy.run_path(ROOT / "tools" / "run.py")["build_requirements"]()
    for extra in ("test", "train", "video"):
        for need in applying(lines, environment | {"extra": extra}):
            version = versions.get(canonicalize_name(need.name))
            assert version and version in need.specifier, f"{need}: run tools/run.py pin"
