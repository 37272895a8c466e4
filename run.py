"""Run cytoteach from this folder with nothing but Python: it sets itself up in .venv on first use.

python run.py demo           any cytoteach command and its arguments
python run.py test [ARGS]    the tests; ARGS go to pytest
python run.py setup          only install the tools of development
"""

from __future__ import annotations  # An older Python, as on macOS, must get as far as fetching a newer one.

import hashlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = "Scripts/python.exe" if os.name == "nt" else "bin/python"
PINS = "constraints.txt"


def install(target: str) -> None:
    """Install `target` with the pinned versions, unless that was done and nothing has changed since."""
    recipe = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", PINS, ".python-version"))
    digest = hashlib.sha256(recipe + os.fsencode(ROOT) + target.encode()).hexdigest()
    stamp = VENV / f"installed-{digest[:16]}"
    if stamp.exists():
        return
    print(f"Installing cytoteach into {VENV}. This happens once and takes a few minutes.", flush=True)
    # The libraries need the Python in .python-version, which may not be this one. uv finds or fetches it.
    with tempfile.TemporaryDirectory() as tools:
        pip, uv = ([Path(tools, PYTHON), "-m", name] for name in ("pip", "uv"))
        for step in (
            [sys.executable, "-m", "venv", tools],
            [*pip, "install", "--disable-pip-version-check", "-c", PINS, "uv"],
            [*uv, "venv", "--allow-existing", VENV],
            [*uv, "pip", "install", "--python", VENV, "--compile-bytecode", "-c", PINS, "-e", target],
        ):
            done = subprocess.run(step, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
            if done.returncode:
                sys.stderr.buffer.write(done.stdout)
                sys.exit("The installation failed for the reason above. Mend that and run the command again.")
    stamp.touch()


def run(*arguments: str, folder: Path | None = None) -> int:
    """Run a module in the environment and return its exit status."""
    with subprocess.Popen([VENV / PYTHON, "-m", *arguments], cwd=folder) as process:
        while True:
            try:
                return process.wait()
            except KeyboardInterrupt:  # The child gets Ctrl+C too, and needs time to finish its files.
                continue


def main(arguments: list[str]) -> int:
    """Set up what the command needs, and run it."""
    if arguments[:1] not in (["test"], ["setup"]):
        install(".")
        return run("cytoteach", *arguments)
    install(".[dev]")
    return run("pytest", *arguments[1:], folder=ROOT) if arguments[0] == "test" else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
