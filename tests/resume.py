"""Lets a release run go on at the test where it stopped. KERNTOP_PASSED_TESTS is a file that lists those that have passed."""
import os
from pathlib import Path

import pytest

LIST = os.environ.get("KERNTOP_PASSED_TESTS")
called = set()


def pytest_collection_modifyitems(items):
    passed = set(Path(LIST).read_text().splitlines()) if LIST and Path(LIST).exists() else set()
    for item in items:
        if item.nodeid in passed:
            item.add_marker(pytest.mark.skip("passed earlier"))


def pytest_runtest_logreport(report):
    if report.when == "call" and report.passed:
        called.add(report.nodeid)
    elif LIST and report.when == "teardown" and report.passed and report.nodeid in called:
        with open(LIST, "a") as file:
            print(report.nodeid, file=file)
