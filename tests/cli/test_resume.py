"""A release run that is started again repeats only the tests that have not passed."""
import os
import subprocess
import sys

from harness import ROOT

TESTS = """
import pytest

@pytest.fixture
def breaks_afterwards():
    yield
    raise OSError

def test_passes(): pass
def test_fails(): assert False
def test_leaves_a_mess(breaks_afterwards): pass
"""


def test_only_a_test_that_passed_with_its_teardown_is_left_out_until_its_file_changes(tmp_path):
    (tmp_path / "test_three.py").write_text(TESTS)
    settings = {**os.environ, "PYTHONPATH": str(ROOT / "tests"), "KERNTOP_PASSED_TESTS": str(tmp_path / "passed")}

    def summary():
        return subprocess.run([sys.executable, "-m", "pytest", "-q", "-p", "resume"], cwd=tmp_path, env=settings, text=True,
                              capture_output=True).stdout.splitlines()[-1]
    assert summary().startswith("1 failed, 2 passed, 1 error")
    assert summary().startswith("1 failed, 1 passed, 1 skipped, 1 error")
    (tmp_path / "test_three.py").write_text(TESTS + "# changed")
    assert summary().startswith("1 failed, 2 passed, 1 error")
