"""What ships. benchmarks/install.py installs it in each way, into clean environments."""

import os
import re
import subprocess
import sys
import zipfile

import pytest
from comfyui_server import copy_shipped
from comfyui_source import pip
from helpers import read_video

WITHOUT_TORCH = """
import sys
from vimf_core import cli
print(cli.__file__)
sys.argv[1:] = ["example", "-o", "my \\u89c6\\u9891"]
assert cli.main() == 0
assert "torch" not in sys.modules
"""


@pytest.fixture(scope="module")
def shipped(tmp_path_factory):
    return copy_shipped(tmp_path_factory.mktemp("shipped") / "my pack-1.0")


def files(folder, pattern="*"):
    return {path.relative_to(folder).as_posix() for path in folder.rglob(pattern) if path.is_file()}


def test_only_what_users_need_ships(shipped):
    folders = {path.name for path in shipped.iterdir() if path.is_dir()}
    assert folders == {"docs", "js", "nodes", "vimf_core", "workflows"}
    assert {"requirements.txt", "pyproject.toml", "LICENSE"} <= files(shipped)


def test_file_names_suit_windows_and_macos(shipped):
    names = files(shipped)
    assert len({name.lower() for name in names}) == len(names)
    assert all(re.fullmatch(r"[\w./-]{1,80}", name, re.ASCII) for name in names)


def test_the_pack_never_imports_itself_by_name(shipped):
    """That works only where the wheel is installed too, as it is for these tests."""
    by_name = re.compile(r"^\s*(from|import) vimf_core", re.MULTILINE)
    code = (name for name in files(shipped, "*.py") if not name.startswith("docs/"))
    assert [name for name in code if by_name.search((shipped / name).read_text("utf-8"))] == []


def test_importing_the_library_leaves_the_slow_imports_for_later():
    code = "import sys, vimf_core.pipeline; print(*{'trimesh', 'cv2', 'torch'} & set(sys.modules))"
    assert not subprocess.check_output([sys.executable, "-c", code]).strip()


def test_the_wheel_holds_the_whole_library_and_runs_the_example_without_torch(tmp_path):
    source, site = copy_shipped(tmp_path / "source"), tmp_path / "site packages"
    library = {f"vimf_core/{name}" for name in files(source / "vimf_core")}
    pip("wheel", "--no-deps", "--no-build-isolation", source, "-w", tmp_path)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == library
        wheel.extractall(site)
    # Text without a stated encoding is read differently on Windows.
    strict = ["-X", "warn_default_encoding", "-W", "always::EncodingWarning"]
    run = subprocess.run(
        [sys.executable, *strict, "-c", WITHOUT_TORCH],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(site), "PYTHONIOENCODING": "cp1252"},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0 and site.name not in run.stderr, run.stderr
    assert site.name in run.stdout
    visible = read_video(tmp_path / "my 视频" / "visible.mp4")
    assert len(visible) == 121 and (visible[0] != visible[-1]).any()


def test_a_command_loads_the_seldom_used_parts_of_numpy_only_when_they_are_used():
    code = (
        "from vimf_core.commands.deferral import *; defer_imports()\n"
        "import sys, numpy, vimf_core.pipeline\n"
        "assert not {'numpy.ma.core', 'numpy.f2py.rules', 'pytest'} & set(sys.modules)\n"
        "import_trimesh_alone()\n"
        "assert 'trimesh' in sys.modules and 'networkx' not in sys.modules\n"
        "import networkx\n"
        "from numpy.testing import assert_equal\n"
        "assert_equal(numpy.ma.masked_less([1, 2, 3], 2).sum(), 5)\n"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
