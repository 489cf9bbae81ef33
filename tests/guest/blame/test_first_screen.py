import re

import pytest

from failures import FAILURES
from harness import ROOT, SECOND, WORKLOAD, Program, total
from incidents import INCIDENTS, Services, chain, three_at_once


@pytest.mark.guest_only
@pytest.mark.sweep
@pytest.mark.parametrize("incident", [pytest.param(each, marks=[] if each is chain else pytest.mark.release)
                                      for each in INCIDENTS + FAILURES if each is not three_at_once])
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


@pytest.mark.guest_only
@pytest.mark.release
@pytest.mark.parametrize("incident", INCIDENTS + FAILURES)
def test_the_units_settings_name_an_incident_within_15_seconds_beside_a_load_that_uses_up_the_budget(incident, tmp_path):
    ceiling = re.search(r"CEILING=([\d.]+)", (ROOT / "share/kerntop.service.in").read_text())[1]
    with Services(tmp_path) as scene:
        told = incident(scene)
        load = Program(["taskset", "-c", 1, "nice", "-n", 3, WORKLOAD, "ping-pong"])
        scene.callback(load.kill)
        load.next()
        load.go()
        kerntop = scene.watch("-t", "why,stuck,sched,faults,locks,blame,disk", "-d", 5, "--cost-ceiling", ceiling)
        while total(kerntop.seen, "interval_ns") < 14 * SECOND:
            kerntop.next()
    sentences = " ".join(finding["sentence"] for frame in kerntop.seen for finding in frame["findings"])
    assert all(each in sentences for each in told), sentences
    assert kerntop.seen[-1]["tabs"]["why"]["sampled"]
