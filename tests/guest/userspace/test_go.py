"""Go programs, stripped, that were wedged or idle before kerntop began."""
import os
import re
import time
from types import SimpleNamespace

import pytest

from harness import KERNTOP, descendants, rows, shell
from runtimes import versions
from user_support import USER_WORKLOAD, Stage, children, explain

GO_WORKLOAD = USER_WORKLOAD.with_name("go_workload")
POST = "main.(*ledger).post"


def findings_about(frame, pid):
    return [finding for finding in frame["findings"] if any(victim.get("pid") == pid for victim in finding["victims"])]


def queues(frame, pid):
    return {row["name"]: row["waiters"] for row in descendants(rows([frame], "stuck", pid=pid), "lock")}


def watch_stuck(stage, pids):
    return stage.start(KERNTOP, "--format", "json", "-d", 0.5, "-t", "stuck", "--group-by", "process,type,lock",
                       "-p", ",".join(map(str, pids)))


@pytest.fixture(scope="module")
def seen():
    with Stage() as stage:
        future = stage.folder / "future"
        future.write_bytes(re.sub(rb"(\xff Go buildinf:.{19}go1\.)\d\d", rb"\g<1>99", GO_WORKLOAD.read_bytes(), flags=re.DOTALL))
        future.chmod(0o755)
        wedged = stage.start(GO_WORKLOAD, "wedged")
        contained = stage.start("unshare", "--mount", "--pid", "--kill-child", "sh", "-ec",
                                f"exec 3<{GO_WORKLOAD}; mount -t tmpfs tmp /tmp; cat <&3 >/tmp/app; chmod +x /tmp/app;"
                                "exec /tmp/app wedged")
        pids = SimpleNamespace(wedged=wedged.pid, contained=children(contained.pid)[0], future=stage.start(future, "wedged").pid,
                               idle=stage.start(GO_WORKLOAD, "idle").pid, busy=stage.start(GO_WORKLOAD, "busy").pid)
        kerntop = watch_stuck(stage, vars(pids).values())
        frame = kerntop.until(lambda frame: all(len(queues(frame, pid)) == 3 for pid in (pids.wedged, pids.contained))
                              and "go1.99" in str(frame["blind"]))
        yield SimpleNamespace(frame=frame, kerntop=kerntop, pids=pids, wedged=wedged)


@pytest.mark.parametrize("name", ["wedged", "contained"])
def test_goroutines_behind_a_mutex_are_listed_by_the_function_that_waits(seen, name):
    pid = getattr(seen.pids, name)
    assert queues(seen.frame, pid) == {POST: 5, "main.(*ledger).reprice": 1, "main.(*ledger).quote": 3}
    assert [row["name"] for row in descendants(rows([seen.frame], "stuck", pid=pid), "type")] == ["go_mutex"]
    mutex, = [finding for finding in findings_about(seen.frame, pid) if POST in finding["sentence"]]
    assert (mutex["kind"], mutex["severity"], mutex["culprit"].get("pid")) == ("hang", "critical", None)
    assert len(findings_about(seen.frame, pid)) == 2


def test_an_idle_server_and_a_busy_mutex_are_calm_and_an_unknown_version_is_not_guessed_at(seen):
    for frame in seen.kerntop.seen:
        assert not any(queues(frame, pid) for pid in (seen.pids.idle, seen.pids.busy, seen.pids.future))
    assert f"process {seen.pids.future} are not all seen: it was built by go1.99" in str(seen.frame["blind"])


def test_explain_groups_goroutines(seen):
    page = explain(seen.pids.wedged)
    assert re.search(rf"5 in Mutex\.Lock on 0x\w+, for at least \S+: {re.escape(POST)}", page)
    assert re.search(rf"\(5 goroutines\) has waited at least \S+ for a Go mutex in {re.escape(POST)}\.", page)
    assert "8 in channel receive: main.work" in page and "1 in sleep: main.tick" in page
    # A thread's stack has names too. On arm64, Go keeps the link to its other frames below what is copied.
    frames = r"syscall\.read < [^:]*main\.main" if os.uname().machine == "x86_64" else r"syscall\.Syscall"
    assert re.search(rf"user: [^:]*{frames}", page)


def test_the_finding_ends_with_the_wait(seen):
    seen.wedged.go()
    seen.kerntop.until(lambda frame: not queues(frame, seen.pids.wedged) and queues(frame, seen.pids.contained))


@pytest.mark.release
@pytest.mark.native_only
@pytest.mark.parametrize("mode", ["exe", "pie"])
@pytest.mark.parametrize("go", versions("/usr/bin/go", "go-nocgo1*/bin/go"))
def test_a_program_from_another_go_is_on_the_first_screen(go, mode):
    with Stage() as stage:
        source = os.path.join(os.path.dirname(__file__), "go_workload.go")
        shell(f"CGO_ENABLED=0 {go} build -buildmode={mode} -ldflags='-s -w' -o {stage.folder}/app {source}")
        pid = stage.start(stage.folder / "app", "wedged").pid
        time.sleep(1.5)
        assert queues(watch_stuck(stage, [pid]).seen[0], pid)[POST] == 5
