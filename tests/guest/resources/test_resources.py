"""Troubles of single processes, which need no guest. Each has begun before kerntop starts."""
import json

from harness import alarms, eventually, frames_of, run, shell
from troubles import TROUBLE, matching, the, trouble  # noqa: F401

# flake8 takes each use of the fixture for a new definition.
# flake8: noqa: F811


def pids(*programs):
    return ",".join(str(program.pid) for program in programs)


def test_a_server_without_descriptors_is_in_the_first_frame_and_in_its_recording(trouble, tmp_path):
    server = trouble("ser'ver $(x)", "descriptors", 1024)
    bystander = trouble("unwatched", "descriptors", 64)
    roomy = trouble("roomy", "opener", 1024, 500, 0)
    frame, = frames_of("-p", pids(server, roomy), "-n", 1, "--record", tmp_path / "run.kt")
    found = the(frame, "exhausted", rf"{server.pid}.* all 1,024 of its descriptors, 1,0\d\d of them sockets", "critical")
    assert found["culprit"]["pid"] == server.pid and frame["headline"] == found["sentence"]
    # It spins on its refused calls, so on a busy machine it waits for a CPU too.
    assert len([each for each in alarms(frame) if "waiting for a CPU" not in each]) == 1
    assert str(bystander.pid) not in json.dumps(frame["findings"])
    assert shell(found["confirm"]).split()[0] == "1024"
    assert frames_of("--input", tmp_path / "run.kt")[0]["findings"] == frame["findings"]


def test_descriptors_that_run_out_are_a_warning_and_a_steady_many_are_not(trouble, watch):
    leaking = trouble("leaking", "opener", 10000, 9100, 5)
    steady = trouble("steady", "opener", 1000, 920, 0)
    frame = watch("-p", pids(leaking, steady), delay=1).until(alarms)
    the(frame, "exhausted", r"^leaking .* files such as /etc/passwd, and at \d+ a (second|minute) the rest lasts", "warning")
    assert not matching(frame, "exhausted", "steady")


def test_a_leak_is_explained_by_the_function_that_first_touches_it(trouble):
    leaking = trouble("leaking", "hold", "heap", 4, 10)
    page = eventually(lambda: "first touched by" in (text := run("--explain", leaking.pid, "-p", leaking.pid).stdout) and text)
    assert "Its heap grew by" in page and "first touched by touch_new_pages" in page


def test_a_crash_loop_is_told_under_its_parent_and_a_grep_that_finds_nothing_is_not(watch):
    kerntop = watch("--", "sh", "-c", f"""exec >&2
        {TROUBLE} keeper supervise aborts abort 100 & a=$!
        {TROUBLE} minder supervise quits 3 100 & b=$!
        while kill -0 $PPID; do grep -q nothing /dev/null; sh -c 'grep -q nothing /dev/null; exit'; sleep 0.1; done
        kill $a $b""", delay=0.5)
    frame = kerntop.until(lambda each: len(matching(each, "crash_loop", "")) >= 2)
    the(frame, "crash_loop", r"^aborts .*under keeper \d+.* SIGABRT \d+ times", "critical")
    the(frame, "crash_loop", r"^quits .*under minder \d+.* exit status 3 \d+ times", "warning")
    assert len(matching(frame, "crash_loop", "")) == 2
