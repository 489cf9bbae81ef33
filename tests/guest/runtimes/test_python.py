import os
import re
import shutil
import subprocess

import pytest

from harness import alarms, descendants, rows
from runtimes import HERE, IN_A_CONTAINER, PYTHON, children_of, own_id, waiters

pytestmark = pytest.mark.native_only
SCENE = HERE / "threads_scene.py"
TABS = ("-t", "why,stuck,blame")


def place(function, remark):
    line = next(number for number, text in enumerate(SCENE.read_text().splitlines(), 1)
                if text.endswith(f"# {function} {remark} here"))
    return f"{function} ({SCENE}:{line})"


@pytest.mark.parametrize("python", PYTHON)
def test_waiters_are_listed_by_place_and_pools_are_idle_in_a_container(python, programs, watch):
    scene = programs(*IN_A_CONTAINER, python, SCENE, "locks")
    names = {tid: name for name, tid in scene.next().items()}
    frame = watch("-p", children_of(scene.pid)[0], *TABS).until(lambda frame: len(waiters(frame)) >= 3)
    stuck = {names[own_id(tid)]: row for tid, row in waiters(frame).items()}
    assert {name: row["lock"]["name"] for name, row in stuck.items()} == {name: place(name, "waits")
                                                                          for name in ("post", "audit", "refill")}
    assert stuck["post"]["owner"]["name"] == "[unknown]" and stuck["post"]["user_frames"][0] == place("post", "waits")
    assert names[own_id(stuck["refill"]["owner"]["tid"])] == "holder"
    assert place("refill", "holds") in stuck["refill"]["owner"]["user_frames"]
    assert any(f"for a Python lock in {place('post', 'waits')}" in sentence for sentence in alarms(frame))


@pytest.mark.parametrize("python", PYTHON)
def test_time_lost_to_the_gil_is_a_lock_wait_behind_its_holder(python, programs, watch):
    scene = programs(python, SCENE, "gil")
    ids = scene.next()
    told = f"waiting for Python's GIL, held just now by its thread {ids['crunch']} in crunch ({SCENE}:"
    kerntop = watch("-p", scene.pid, *TABS)
    frame = kerntop.until(lambda frame: any(told in sentence for sentence in alarms(frame)))
    threads = {row["tid"]: row for row in descendants(rows([frame], "why"), "thread")}
    assert threads[ids["serve"]]["lock_wait_ns"] > 5 * threads[ids["serve"]]["idle_ns"]
    assert threads[ids["queue"]]["lock_wait_ns"] == 0
    assert any(cause["name"] == "lock" for row in rows([frame], "blame", pid=scene.pid) for cause in row["children"])
    spy = shutil.which("py-spy", path=f"{os.environ.get('KERNTOP_RUNTIMES')}/py-spy/bin")
    for _ in range(50 if spy else 0):
        dump = subprocess.run([spy, "dump", "--nonblocking", "--pid", str(scene.pid)], capture_output=True, text=True).stdout
        # Before Python 3.11, it has to stop a process to learn the ids of its threads.
        if re.search(r"gil\).*\n +crunch ", dump):
            return
    assert not spy
