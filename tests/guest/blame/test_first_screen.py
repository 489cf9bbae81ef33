import pytest

from incidents import INCIDENTS, Services, chain, three_at_once


@pytest.mark.guest_only
@pytest.mark.sweep
@pytest.mark.parametrize("incident", [pytest.param(each, marks=[] if each is chain else pytest.mark.release)
                                      for each in INCIDENTS if each is not three_at_once])
def test_an_incident_is_on_the_first_screen_by_container(incident, terminal, tmp_path):
    with Services(tmp_path) as scene:
        told = incident(scene)
        terminal.start().expect(*told)
        terminal.press("q").expect("status 0")


@pytest.mark.guest_only
@pytest.mark.not_on_5_10
def test_three_incidents_are_on_a_small_screen_with_the_hang_first_and_enter_reaches_their_rows(terminal, tmp_path):
    with Services(tmp_path) as scene:
        told = three_at_once(scene)
        screen = " ".join(terminal.start().expect(*told).split())
        assert screen.index(told[0]) < min(screen.index(each) for each in told[1:])
        terminal.press("Space").expect("PAUSED")
        terminal.press("f", "Enter").expect("bindfs")
        assert "No row matches" not in terminal.press("Enter").expect("WAITERS", "bindfs")
        terminal.press("=", "l", "7").expect("USED", "page_cache")
        terminal.press("g", "g").expect("PEAKRSS")
        terminal.press("q").expect("status 0")
