"""Lets a release run go on at the test where it stopped. KERNTOP_PASSED_TESTS is a file that lists those that have passed."""
import hashlib
import os
from pathlib import Path

import pytest

LIST = os.environ.get("KERNTOP_PASSED_TESTS")
called = set()
entries = {}


def pytest_collection_modifyitems(items):
    passed = set(Path(LIST).read_text().splitlines()) if LIST and Path(LIST).exists() else set()
    versions = {path: hashlib.sha256(path.read_bytes()).hexdigest()[:16] for path in {item.path for item in items}}
    for item in items:
        entries[item.nodeid] = f"{versions[item.path]} {item.nodeid}"
        if entries[item.nodeid] in passed:
            item.add_marker(pytest.mark.skip("passed earlier"))


def pytest_runtest_logreport(report):
    if report.when == "call" and report.passed:
        called.add(report.nodeid)
    elif LIST and report.when == "teardown" and report.passed and report.nodeid in called:
        with open(LIST, "a") as file:
            print(entries[report.nodeid], file=file)
