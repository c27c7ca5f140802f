"""Installs the last commit in each way that users do, and runs it: python benchmarks/install.py

Name parts to run only those: wheels, comfyui, library. Run it in the tests' environment, since a
clean ComfyUI borrows its own packages from there, and only those.
"""

import importlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import venv
from collections.abc import Iterable, Iterator, Sequence
from importlib.metadata import distribution
from pathlib import Path

import av
from common import print_table
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).resolve().parents[1]
sys.path.append(str(ROOT / "tests"))
server = importlib.import_module("comfyui_server")
source = importlib.import_module("comfyui_source")

AS_A_USER = {k: v for k, v in os.environ.items() if not k.startswith("PYTHON")} | {
    "DO_NOT_TRACK": "1",
    "COMFY_NO_TELEMETRY": "1",
    "MACOSX_DEPLOYMENT_TARGET": "14.0",
}
SYSTEMS = {
    "Windows": "x86_64-pc-windows-msvc",
    "Apple silicon": "aarch64-apple-darwin",
    "Linux": "x86_64-manylinux_2_28",
}
OLD_NUMPY = {"3.14": "2.3.2", "3.15": "2.5.2"}
"""For each Python, an early numpy that has wheels for it."""
OLDEST = "git URL, over the oldest requirements"
"""These have wheels for Python 3.14."""
TIME_IMPORT = """
import asyncio, sys, time
import comfy.cli_args
comfy.cli_args.args.cpu = True
import utils.install_util, nodes, server
server.PromptServer(asyncio.new_event_loop())
asyncio.run(nodes.init_extra_nodes(init_custom_nodes=False, init_api_nodes=False))
start = time.process_time()
assert asyncio.run(nodes.load_custom_node(sys.argv[1]))
print(time.process_time() - start)
"""


def run(*command: str | Path, cwd: Path | None = None, given: str | None = None) -> str:
    done = subprocess.run(
        command, cwd=cwd, env=AS_A_USER, input=given, capture_output=True, text=True
    )
    if done.returncode:
        raise RuntimeError(f"{command} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def requirements() -> list[str]:
    lines = (ROOT / "requirements.txt").read_text().splitlines()
    return [line for line in lines if line and not line.startswith("#")]


def wheels() -> Iterator[list[str]]:
    """pip takes the newest of each missing package, even if it must build it or move numpy.

    So this lists, for each system with an early numpy, what would have to be held back.
    """
    in_comfyui = {canonicalize_name(Requirement(r).name) for r in source.comfyui_requirements()}
    watched = {Requirement(line).name for line in requirements()} - in_comfyui | {"torch"}

    def added(system: str, python: str, *pins: str) -> set[str]:
        command = ["uv", "pip", "compile", "-", "--only-binary", ":all:", "--no-annotate"]
        command += ["--no-header", "--python-platform", system, "--python-version", python]
        chosen = run(*command, given="\n".join([*requirements(), *pins])).split()
        return {pin for pin in chosen if Requirement(pin).name in watched}

    for python, numpy in OLD_NUMPY.items():
        newest = added(SYSTEMS["Linux"], python)
        held = (added(system, python, f"numpy=={numpy}") - newest for system in SYSTEMS.values())
        yield [python, numpy, *(", ".join(sorted(pins)) or "fits" for pins in held)]


def new_python(folder: Path) -> Path:
    venv.create(folder, with_pip=True)
    return folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def with_dependencies(needs: Iterable[str]) -> set[str]:
    """The names of these installed packages, and of all that they need."""
    waiting, seen = [Requirement(need) for need in needs], set()
    for need in waiting:
        for extra in ("", *need.extras):
            if (key := (canonicalize_name(need.name), extra)) not in seen:
                seen.add(key)
                inner = map(Requirement, distribution(need.name).requires or ())
                waiting += [r for r in inner if not r.marker or r.marker.evaluate({"extra": extra})]
    return {name for name, _ in seen}


def comfyui_python(folder: Path) -> Path:
    """Has ComfyUI's packages alone, as links outside its own folder, which pip will not remove."""
    python, borrowed = new_python(folder / "venv"), folder / "borrowed"
    borrowed.mkdir()
    for package in map(distribution, with_dependencies(source.comfyui_requirements())):
        for top in {file.parts[0] for file in package.files or ()} - {"..", "__pycache__"}:
            if not (borrowed / top).is_symlink():
                (borrowed / top).symlink_to(str(package.locate_file(top)))
    site = run(python, "-c", "import sysconfig; print(sysconfig.get_path('purelib'))").strip()
    Path(site, "borrowed.pth").write_text(str(borrowed))
    return python


def pip_install(python: Path, *commands: Sequence[str | Path]) -> list[str]:
    """The names of the packages that this added, and of those that it changed."""

    def versions() -> dict[str, str]:
        listed = json.loads(run(python, "-m", "pip", "list", "--format", "json"))
        return {each["name"]: each["version"] for each in listed}

    before = versions()
    for arguments in commands:
        run(python, "-m", "pip", "install", *arguments)
    after = versions()
    changed = [name for name in before if before[name] != after.get(name)]
    return [", ".join(sorted(after.keys() - before.keys())), ", ".join(changed) or "none"]


def videos(folder: Path) -> str:
    found = []
    for path in sorted(folder.rglob("*.mp4")):
        with av.open(str(path)) as container:
            found.append(f"{path.stem.split('_')[0]} {sum(1 for _ in container.decode(video=0))}")
    return ", ".join(found)


def clone(folder: Path) -> Path:
    run("git", "clone", ROOT.as_uri(), folder)
    return folder


def in_comfyui(way: str, folder: Path) -> list[str]:
    python, base = comfyui_python(folder), folder / "Comfy UI"
    pack = base / "custom_nodes" / server.PACK
    if way == "git clone":
        clone(pack)
        # Manager installs one line at a time.
        packages = pip_install(python, *([line] for line in requirements()))
    else:
        run("comfy", "--skip-prompt", "node", "pack", cwd=clone(folder / "clone"))
        shutil.unpack_archive(folder / "clone" / "node.zip", pack)
        packages = pip_install(python, ["-r", pack / "requirements.txt"])
    starts = [run(python, "-c", TIME_IMPORT, pack, cwd=source.comfyui_dir()) for _ in range(2)]
    with server.started(base, python=python) as comfyui:
        comfyui.run(json.loads((pack / "workflows/api/motion_preview.json").read_bytes()))
    seconds = (f"{float(text.split()[-1]):.2f}" for text in starts)
    return [way, *packages, videos(base / "output"), *seconds]


def as_library(way: str, folder: Path) -> list[str]:
    python = new_python(folder / "venv")
    if way == "wheel":
        run(python, "-m", "pip", "wheel", "--no-deps", clone(folder / "clone"), "-w", folder)
    if way == OLDEST:
        lowest = ["--resolution", "lowest-direct", "-r", str(ROOT / "requirements.txt")]
        run("uv", "pip", "install", "--python", python, *lowest)
    given = next(folder.glob("*.whl")) if way == "wheel" else f"git+{ROOT.as_uri()}"
    added, _ = pip_install(python, [given])
    run(python.with_name("vimf"), "example", "-o", "out", cwd=folder)
    return [way, added, videos(folder / "out")]


def main(parts: list[str]) -> None:
    if "wheels" in parts:
        print_table(["Python", "numpy", *SYSTEMS], wheels())
    with tempfile.TemporaryDirectory() as name:
        if "comfyui" in parts:
            print_table(
                ["In ComfyUI", "Added", "Changed", "Frames", "First import, s", "Later, s"],
                (in_comfyui(way, Path(name, way)) for way in ("git clone", "Registry archive")),
            )
        if "library" in parts:
            print_table(
                ["Alone", "Added", "Frames"],
                (as_library(way, Path(name, way)) for way in ("wheel", "git URL", OLDEST)),
            )


if __name__ == "__main__":
    main(sys.argv[1:] or ["wheels", "comfyui", "library"])
