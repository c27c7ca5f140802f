"""Sets up .venv in the checkout, then runs the example or the tests. Needs only Python.

python3 tools/run.py example [DIR]
python3 tools/run.py test [PYTEST ARGUMENTS]
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PYTHON = ROOT / ".venv" / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def python(*arguments: str | Path) -> None:
    status = subprocess.run([PYTHON, *arguments], cwd=ROOT).returncode
    if status:
        sys.exit(status)


def install(*requirements: str | Path) -> None:
    if not PYTHON.exists():
        venv.create(ROOT / ".venv", with_pip=True)
    python("-m", "pip", "install", "--quiet", "--disable-pip-version-check", *requirements)


def main(task: str = "", *arguments: str) -> None:
    if task == "example":
        print("Installing into .venv", flush=True)
        install("--editable", ".")
        python("-m", "vimf_core", "example", "-o", Path(*arguments[:1] or ["out"]).resolve())
    elif task == "test":
        print("Installing into .venv; with ComfyUI and torch this takes minutes", flush=True)
        install("--editable", ".[test,train,video]")
        python(ROOT / "tests" / "comfyui_source.py")
        # Two workers that each took every core would mostly wait for each other.
        os.environ.setdefault("OMP_NUM_THREADS", "1")
        python("-m", "pytest", "--numprocesses=2", "--dist=loadfile", *arguments)
    else:
        sys.exit(__doc__)


if __name__ == "__main__":
    main(*sys.argv[1:])
