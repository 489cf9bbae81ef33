import os
import shutil
import tempfile
from pathlib import Path

import pytest

import harness
from terminal import Terminal

pytest_plugins = ["resume"]


@pytest.fixture
def terminal(tmp_path):
    opened = Terminal(tmp_path / "tmux")
    yield opened
    opened.close()


@pytest.fixture
def unprivileged(monkeypatch):
    """A folder that any user can reach, and the prefix that runs kerntop from there as nobody."""
    folder = Path(tempfile.mkdtemp())
    folder.chmod(0o755)
    copy = shutil.copy(harness.KERNTOP, folder)
    for module in ("harness", "terminal"):
        monkeypatch.setattr(f"{module}.KERNTOP", copy)
    yield folder, harness.NOBODY if os.geteuid() == 0 else []
    shutil.rmtree(folder)
