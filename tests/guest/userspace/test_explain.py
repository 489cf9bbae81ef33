"""kerntop --explain, on processes that were in their state before it began."""
import os
import re
from types import SimpleNamespace

import pytest

from harness import run
from user_support import USER_WORKLOAD, Stage, explain


@pytest.fixture(scope="module")
def idle():
    with Stage() as stage:
        program = stage.start(USER_WORKLOAD, "idle", stage.folder)
        facts = program.seen[0]
        yield SimpleNamespace(page=explain(program.pid), folder=stage.folder, port=facts["port"], pid=program.pid,
                              pipe=os.readlink(f"/proc/{program.pid}/fd/{facts['pipe']}"))


def test_each_wait_names_its_file_or_peer(idle):
    assert f"flock on {idle.folder}/lock: locker" in idle.page
    assert f"recvfrom on unix:{idle.folder}/socket: unix" in idle.page
    assert f"poll on tcp:127.0.0.1:{idle.port}: poller" in idle.page
    assert "futex on shop::ledger_lock: clerk" in idle.page


def test_like_threads_are_folded_with_their_stacks(idle):
    assert "What its 13 threads wait for" in idle.page
    readers = r": reader \d+, reader \d+, reader \d+ and 2 more kernel: [^:]*pipe_read < [^:]*user: read < shop::take_order"
    assert re.search(f"read on {re.escape(idle.pipe)}{readers}", idle.page)


def test_it_shows_where_a_process_burns():
    with Stage() as stage:
        page = explain(stage.start("nice", USER_WORKLOAD, "burn").pid)
    assert 20 <= int(re.search(r"Where it runs \(\d+ samples, (\d+)% in the kernel", page)[1]) <= 80
    # On arm64, the kernel's own unwinder leaves out the caller of a function that has no frame.
    in_kernel = "(read_zero|__arch_clear_user) < vfs_read"
    assert re.search(rf"% user: read < shop::burn_in_kernel\(int\) [^%]*% kernel: [^%]*{in_kernel}", page)
    assert "% user: shop::burn_in_user()" in page


def test_a_process_that_does_not_exist_is_an_error():
    assert "4194303" in run("--explain", 4194303, status=1).stderr
