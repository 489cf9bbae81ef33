import pytest

from incidents import INCIDENTS, Services, chain


@pytest.mark.guest_only
@pytest.mark.sweep
@pytest.mark.parametrize("incident", [pytest.param(each, marks=[] if each is chain else pytest.mark.release)
                                      for each in INCIDENTS])
def test_an_incident_is_on_the_first_screen_by_container(incident, terminal, tmp_path):
    with Services(tmp_path) as scene:
        told = incident(scene)
        terminal.start().expect(*told)
        terminal.press("q").expect("status 0")
