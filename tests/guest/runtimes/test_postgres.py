import ctypes
import os
import random
import select

import pytest

from harness import RELEASE, alarms
from runtimes import IN_A_CONTAINER, POSTGRES, Postgres, children_of, own_id, waiters

pytestmark = pytest.mark.native_only


def pids(server, *clients):
    """Those of the server's processes that stay."""
    passing = "client backend|autovacuum worker"
    staying = server.query(f"select pid from pg_stat_activity where backend_type !~ '{passing}' or application_name = 'kept'")
    return ",".join(map(str, [*(server.outer(int(pid)) for pid in staying), *(client.pid for client in clients)]))


@pytest.mark.parametrize("programs_folder", POSTGRES)
def test_backends_queue_behind_an_open_transaction_in_a_container(programs_folder, watch):
    with Postgres(programs_folder, IN_A_CONTAINER) as server:
        server.query("create table u (n int)")
        idle = server.session("listen news")
        assert not alarms(watch("-p", pids(server, idle), "-t", "why,stuck,blame").next())

        holder = server.session("begin; update t set n = 2")
        queue = [server.session("update t set n = 3", waits=True) for _ in range(14)]
        reader = server.session("begin; select * from u")
        alter = server.session("alter table u add m int", waits=True)
        behind = server.session("select * from u", waits=True)
        session = server.session("select pg_advisory_lock(987654321)")
        advised = server.session("select pg_advisory_lock(987654321)", waits=True)
        kerntop = watch("-p", pids(server), "-t", "why,stuck,blame")
        frame = kerntop.until(lambda frame: len(waiters(frame)) == 17 and len(alarms(frame)) == 3)
        assert len(waiters(kerntop.seen[0])) >= 16, "it is there from the first frame"

        stuck = waiters(frame)
        blockers = server.blockers()
        assert all(own_id(row["chain"][1]) in blockers[own_id(tid)] for tid, row in stuck.items())
        assert stuck[behind.backend]["chain"][:3] == [behind.backend, alter.backend, reader.backend]
        assert stuck[alter.backend]["lock"]["name"].endswith("AccessExclusiveLock")
        assert stuck[advised.backend]["chain"][1] == session.backend and "987654321" not in str(frame["tabs"]["stuck"])
        first = frame["findings"][0]
        assert {victim["pid"] for victim in first["victims"]} >= {client.backend for client in queue}
        assert f"a row lock, held by postgres {holder.backend} (idle in a transaction" in first["sentence"]
        assert "pg_blocking_pids" in first["confirm"]
        assert first["culprit"]["pid"] == holder.pid, "the chain goes on to the client"


@pytest.mark.parametrize("programs_folder", POSTGRES)
def test_a_certain_owner_is_one_that_the_server_named_while_locks_change(programs_folder, watch):
    with Postgres(programs_folder) as server:
        clients = [server.session("select 1") for _ in range(8)]
        kerntop = watch("-p", pids(server), "-t", "stuck", delay=0.15)
        chance = random.Random(1)
        for client in clients:
            steps = (f"select pg_advisory_xact_lock{chance.choice(['', '_shared'])}({chance.randrange(2)}), pg_sleep(0.9);"
                     for _ in range(400))
            client.stdin.write("\n".join(steps) + "\n")
            client.stdin.flush()
        checked = 0
        while checked < (100 if RELEASE else 15):
            before = server.blockers()
            kerntop.catch_up()
            kerntop.next()
            stuck = waiters(kerntop.next())
            after = server.blockers()
            for tid, row in stuck.items():
                if row["owner"]["certain"] and tid in before and before[tid] == after.get(tid):
                    assert row["chain"][1] in before[tid]
                    checked += 1
            assert len(kerntop.seen) < 2000


def test_a_server_that_shows_no_sign_of_waiting_is_not_read(watch):
    with Postgres(POSTGRES[0].values[0]) as server:
        idle = server.session("begin; update t set n = 2")
        libc, in_open = ctypes.CDLL(None), 0x20
        opens = libc.inotify_init()
        server.callback(os.close, opens)
        for pid in (server.pid, *children_of(server.pid)):
            assert libc.inotify_add_watch(opens, f"/proc/{pid}/mem".encode(), in_open) > 0
        kerntop = watch("-p", pids(server), "-t", "why,stuck,blame", "--no-commands")

        def was_read():
            return bool(select.select([opens], [], [], 0)[0])
        assert not any(alarms(kerntop.next()) or was_read() for _ in range(3))
        idle.stdin.write("select pg_sleep(600);\n")
        idle.stdin.flush()
        kerntop.until(lambda frame: was_read())
        assert not waiters(kerntop.next()), "a backend that only sleeps waits for no lock"
