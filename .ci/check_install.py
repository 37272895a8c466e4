"""Install cytoteach as a user would, and run the demo and the app outside the checkout. Linux only.

The install takes wheels alone. It then runs from a read-only folder, with no compiler, display or network.

    python .ci/check_install.py [--python VERSION] [--git]
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import urllib.request
from pathlib import Path
from urllib.parse import urljoin

ROOT = Path(__file__).resolve().parents[1]
STATIC = ROOT / "src/cytoteach/app/static"
LARGEST_BYTES = 1.1e9
# Python runs this at every start. Exiting, where raising could be caught, makes any attempt fail the check.
NO_NETWORK = """
import os, sys

def refuse(event, arguments):
    if event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    else:
        return
    if host not in ("127.0.0.1", "::1", "localhost"):
        print(f"cytoteach tried to reach {host}", file=sys.stderr, flush=True)
        os._exit(1)

sys.addaudithook(refuse)
"""
# Root writes to read-only folders unless it gives up that right.
OBEYING_PERMISSIONS = [shutil.which("setpriv"), "--bounding-set=-dac_override"] if os.geteuid() == 0 else []


def install(folder: Path, python: str, from_git: bool) -> Path:
    """Install into a new environment in `folder`, make that read-only, and return it."""
    venv = folder / "venv"
    subprocess.run(["uv", "venv", "--quiet", "--python", python, venv], check=True)
    source = f"cytoteach @ git+{ROOT.as_uri()}"
    if not from_git:
        subprocess.run(["uv", "build", "--quiet", "--out-dir", folder, ROOT], check=True)
        [source] = folder.glob("*.whl")
    # Bytecode is compiled as pip does it, so that it counts towards the size.
    options = ["--quiet", "--python", venv, "--link-mode=copy", "--compile-bytecode", "--only-binary=:all:"]
    options += ["--no-binary=cytoteach"] * from_git
    subprocess.run(["uv", "pip", "install", *options, "-c", ROOT / "constraints.txt", source], check=True)
    [packages] = venv.glob("lib/python*/site-packages")
    (packages / "sitecustomize.py").write_text(NO_NETWORK)
    subprocess.run(["chmod", "-R", "a-w", venv], check=True)
    return venv


def check_app(command: list, options: dict) -> None:
    """The app starts on a stack of the demo, and serves every part of its page, and lets it load no other."""
    arguments = ["teach", "cytoteach-demo/stacks/nuclei", "--no-browser"]
    with subprocess.Popen([*command, *arguments], stdout=subprocess.PIPE, text=True, **options) as app:
        try:
            address = next(line.strip() for line in app.stdout if line.startswith("http://127.0.0.1:"))
            fetch = urllib.request.build_opener(urllib.request.ProxyHandler({})).open
            page = fetch(address, timeout=120)
            assert "default-src 'self'" in page.headers["content-security-policy"]
            for part in [*STATIC.glob("*.js"), *STATIC.glob("*.css"), *STATIC.glob("*.svg")]:
                assert fetch(urljoin(page.url, part.name), timeout=120).read()
        finally:
            app.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--python", default=sys.executable, help="a version or the path of an interpreter")
    parser.add_argument("--git", action="store_true", help="install the last commit by its git URL")
    wanted = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        venv, home, work = install(folder, wanted.python, wanted.git), folder / "home", folder / "work"
        size = sum(file.lstat().st_size for file in venv.rglob("*") if not file.is_dir())
        assert size < LARGEST_BYTES, f"The install takes {size / 1e9:.2f} GB."
        home.mkdir()
        work.mkdir()
        command = [*OBEYING_PERMISSIONS, venv / "bin/cytoteach"]
        options = {"cwd": work, "env": {"HOME": home, "PATH": venv / "bin", "LANG": "C.UTF-8"}}
        subprocess.run([*command, "demo"], check=True, stdout=subprocess.DEVNULL, **options)
        assert "<img" in (work / "cytoteach-demo/report.html").read_text(encoding="utf-8")
        check_app(command, options)
        assert not any(venv.rglob("*.nbi")), "The install folder was not read-only."
        # Libraries that report usage to their makers leave an identifier here.
        left = [file for file in home.rglob("*") if file.is_file() and file.suffix not in (".nbi", ".nbc")]
        assert not left, f"Beside compiled loops, the home folder got {left}."
    print(f"The demo and the app ran from an install of {size / 1e9:.2f} GB.")


if __name__ == "__main__":
    main()
