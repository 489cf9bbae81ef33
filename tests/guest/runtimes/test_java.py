import re
import subprocess

import pytest

from harness import alarms
from runtimes import HERE, IN_A_CONTAINER, JAVA, children_of, waiters

pytestmark = pytest.mark.native_only
TABS = ("-t", "why,stuck,blame")


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("classes")
    subprocess.run(["/usr/lib/jvm/default-java/bin/javac", "-d", folder, HERE / "Locks.java"], check=True)
    return folder


@pytest.fixture
def java(programs, classes):
    def start(folder, scene, *options, prefix=()):
        program = programs(*prefix, f"{folder}/java", *options, "-cp", classes, "Locks", scene)
        program.next()
        return children_of(program.pid)[0] if prefix else program.pid
    return start


@pytest.mark.parametrize("options", [(), ("-XX:-UseCompressedOops", "-XX:+UseSerialGC", "-Xcomp", "-XX:CompileCommand=quiet",
                                          "-XX:CompileCommand=compileonly,Locks::*")],
                         ids=["usual", "compiled"])
@pytest.mark.parametrize("folder", JAVA)
def test_owners_deadlocks_names_and_frames_in_a_container(folder, options, java, watch):
    pid = java(folder, "locks", *options, prefix=IN_A_CONTAINER)
    frame = watch("-p", pid, *TABS).until(lambda frame: len(waiters(frame)) == 6 and all(
        finding["severity"] == "critical" for finding in frame["findings"]))
    stuck = {row["chain_names"][0]: row for row in waiters(frame).values()}
    assert {name: row["chain_names"][1:2] for name, row in stuck.items()} == {
        "http-request-handler-0": ["nightly-report-generator-\u00e9"],
        "http-request-handler-1": ["nightly-report-generator-\u00e9"],
        "waiter-for-the-reentrant-lock": ["holder-of-the-reentrant-lock"], "writer": [], "left": ["right"], "right": ["left"]}
    handler = stuck["http-request-handler-0"]
    assert (handler["name"], handler["lock"]["name"], handler["lock"]["type"]) == ("http-request-handler-0", "Locks$Ledger",
                                                                                   "java_monitor")
    assert handler["user_frames"][0] == "Locks.post" and "Locks.post" in handler["owner"]["user_frames"]
    assert stuck["writer"]["lock"]["name"] == "java.util.concurrent.locks.ReentrantReadWriteLock"
    assert frame["findings"][0]["kind"] == "deadlock" and len(frame["findings"]) == 4


@pytest.mark.parametrize("folder", JAVA)
def test_idle_pools_are_calm_and_a_jvm_that_only_collects_is_not(folder, java, watch):
    idle, collecting = java(folder, "idle"), java(folder, "collecting", "-XX:+UseSerialGC")
    kerntop = watch("-p", f"{idle},{collecting}", *TABS)
    frame = kerntop.until(lambda frame: any("in garbage collection" in sentence for sentence in alarms(frame)))
    assert [finding["culprit"]["pid"] for finding in frame["findings"] if finding["kind"] == "gc"] == [collecting]
    assert not any(waiters(frame) for frame in kerntop.seen)


@pytest.mark.parametrize("folder", JAVA)
def test_owners_agree_with_jstack_and_stay_right_while_locks_change(folder, java, watch):
    pid = java(folder, "locks")
    stuck = waiters(watch("-p", pid, "-t", "stuck").until(lambda frame: len(waiters(frame)) == 6))
    dump = subprocess.run([f"{folder}/jstack", "-l", str(pid)], check=True, capture_output=True).stdout.decode(errors="replace")
    threads = {int(re.search(r"nid=(\w+)", text)[1], 0): text for text in dump.split("\n\"") if "nid=" in text}
    for tid, row in stuck.items():
        wanted = re.search(r"(?:waiting to lock|parking to wait for) +(<\w+>)", threads[tid])[1]
        assert row["chain"][1:2] == [other for other, text in threads.items() if re.search(f"- (locked )?{wanted}", text)]

    kerntop = watch("-p", java(folder, "changing", "-Xmx16m"), "-t", "stuck", delay=0.1)
    owners = []
    kerntop.until(lambda frame: owners.extend(row["chain_names"][:2] for row in waiters(frame).values()
                                              if row["owner"]["certain"])
                  or len(owners) > 60)
    assert all(waiter != owner and waiter.split("-")[0] == owner.split("-")[0] for waiter, owner in owners)
