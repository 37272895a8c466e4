"""Run cytoteach from this folder with nothing but Python: it sets itself up in .venv on first use.

python run.py demo           any cytoteach command and its arguments
python run.py test [ARGS]    the tests; ARGS go to pytest
python run.py setup          only install the tools of development
"""

import hashlib
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
PINS = "constraints.txt"


def install(target: str) -> None:
    """Install `target` with the pinned versions, unless that was done and nothing has changed since."""
    recipe = (ROOT / "pyproject.toml").read_bytes() + (ROOT / PINS).read_bytes() + os.fsencode(ROOT)
    stamp = VENV / f"installed-{hashlib.sha256(recipe + target.encode()).hexdigest()[:16]}"
    if stamp.exists():
        return
    print(f"Installing cytoteach into {VENV}. This happens once and takes a few minutes.", flush=True)
    for step in (
        [sys.executable, "-m", "venv", VENV],
        [PYTHON, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "-c", PINS, "-e", target],
    ):
        if subprocess.call(step, cwd=ROOT):
            sys.exit("The installation failed for the reason above. Mend that and run the command again.")
    stamp.touch()


def run(*arguments: str, folder: "Path | None" = None) -> int:
    """Run a module in the environment and return its exit status."""
    with subprocess.Popen([PYTHON, "-m", *arguments], cwd=folder) as process:
        while True:
            try:
                return process.wait()
            except KeyboardInterrupt:  # The child gets Ctrl+C too, and needs time to finish its files.
                continue


def main(arguments: "list[str]") -> int:
    """Set up what the command needs, and run it."""
    if sys.version_info < (3, 11):  # noqa: UP036  (This file must start on any Python, to say so.)
        sys.exit(f"cytoteach needs Python 3.11 or later, and this is {sys.version.split()[0]}.")
    if arguments[:1] not in (["test"], ["setup"]):
        install(".")
        return run("cytoteach", *arguments)
    install(".[dev]")
    return run("pytest", *arguments[1:], folder=ROOT) if arguments[0] == "test" else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
