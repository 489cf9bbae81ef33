import pytest

from harness import run


@pytest.mark.guest_only
@pytest.mark.lockdown
def test_lockdown_is_named_as_the_cause():
    assert "confidentiality lockdown" in run("-b", "-n", 1, status=1).stderr
    assert run("--check", status=1).stdout.count("confidentiality lockdown") == 13
