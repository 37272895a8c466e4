"""Programs from outside Python that some tests need."""

import os
import shutil

import pytest


def program(*names):
    """The path of the first of `names` on PATH. Without one the test is skipped, but fails in CI."""
    for name in names:
        if path := shutil.which(name):
            return path
    give_up = pytest.fail if os.environ.get("CI") else pytest.skip
    give_up(f"This test needs {names[0]}, which is not on PATH.")
