import os
import subprocess
import sys
from pathlib import Path

from programs import program


def test_the_plugin_in_a_real_viewer(tmp_path):
    # A process of its own keeps Qt and its screen away from the other tests, and the user's settings safe.
    command = [program("xvfb-run"), "--auto-servernum", "--server-args=-screen 0 1400x900x24", sys.executable]
    tests = Path(__file__).with_name("in_viewer.py")
    command += ["-m", "pytest", "-v", "-c", tests.with_suffix(".ini"), "--basetemp", tmp_path / "work", tests]
    settings = {"NAPARI_CONFIG": str(tmp_path / "napari.yaml"), "QT_QPA_PLATFORM": "xcb"}
    run = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True, timeout=600)
    assert run.returncode == 0, run.stdout + run.stderr
