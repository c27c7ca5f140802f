"""Sets up .venv in the checkout, then runs the example or the tests. Needs only Python.

python3 tools/run.py example [DIR]
python3 tools/run.py test [PYTEST ARGUMENTS]
python3 tools/run.py pin [--upgrade]
"""

import os
import subprocess
import sys
import tomllib
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PYTHON = ROOT / ".venv" / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
CONSTRAINTS = "tools/constraints.txt"
TESTED = ".[test,train,video]"
OLDEST_PYTHON = (ROOT / ".python-version").read_text("utf-8").strip()


def python(*arguments: str | Path, stdin: bytes | None = None) -> None:
    status = subprocess.run([PYTHON, *arguments], cwd=ROOT, input=stdin).returncode
    if status:
        sys.exit(status)


def install(*requirements: str | Path) -> None:
    if not PYTHON.exists():
        venv.create(ROOT / ".venv", with_pip=True)
    python("-m", "pip", "install", "--quiet", "--disable-pip-version-check", *requirements)


def build_requirements() -> list[str]:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    return list(project["build-system"]["requires"])


def pin(*uv_arguments: str) -> None:
    """Writes a version of every package that the tests need, for each Python and platform."""
    install("uv", *build_requirements())
    comfyui = subprocess.check_output([PYTHON, ROOT / "tests" / "comfyui_source.py", "--list"])
    needs = "\n".join([TESTED, *build_requirements(), comfyui.decode()])
    python(
        *("-m", "uv", "pip", "compile", "-", "--quiet", "--output-file", CONSTRAINTS),
        *("--universal", "--python-version", OLDEST_PYTHON),
        *("--no-emit-package", "vimf", "--no-annotate"),
        *("--custom-compile-command", "python3 tools/run.py pin --upgrade"),
        *uv_arguments,
        stdin=needs.encode(),
    )


def main(task: str = "", *arguments: str) -> None:
    if task == "example":
        print("Installing into .venv", flush=True)
        install("--editable", ".")
        python("-m", "vimf_core", "example", "-o", Path(*arguments[:1] or ["out"]).resolve())
    elif task == "test":
        print("Installing into .venv; with ComfyUI and torch this takes minutes", flush=True)
        # Constraints do not reach pip's isolated builds, so the backend is installed here.
        install("--constraint", CONSTRAINTS, *build_requirements())
        install("--constraint", CONSTRAINTS, "--no-build-isolation", "--editable", TESTED)
        python(ROOT / "tests" / "comfyui_source.py")
        # Two workers that each took every core would mostly wait for each other.
        os.environ.setdefault("OMP_NUM_THREADS", "1")
        python("-m", "pytest", "--numprocesses=2", "--dist=loadfile", *arguments)
    elif task == "pin":
        pin(*arguments)
    else:
        sys.exit(__doc__)


if __name__ == "__main__":
    main(*sys.argv[1:])
