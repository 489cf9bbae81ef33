import json
import os
import subprocess

import pytest

from harness import SECOND, WORKLOAD, descendants, frames_of, lost, rows, run, shell, total

THREADS, ROUNDS = 4, 500
CALLS = THREADS * ROUNDS
EXPECTED = {"reads": 4, "read_bytes": 104, "read_errors": 1, "writes": 5, "write_bytes": 180, "write_errors": 1,
            "errors": 2, "bytes": 284}


@pytest.mark.short
def test_both_sources_count_a_threaded_workload_exactly(workload, watch, tmp_path):
    # The workload is inside a read when kerntop attaches. That call has no start, and must not count.
    program = workload("io", tmp_path / "data", THREADS, ROUNDS)
    streamed = watch("-t", "io", "-p", program.pid, delay=0.1)
    in_kernel = watch("-t", "io", "-p", program.pid, "--io-source", "bpf", "-g", "process,syscall,error,file", delay=0.1)
    program.go().finish()
    for source, vector_bytes in ((streamed, 0), (in_kernel, 30)):
        frames = source.stop()
        found = rows(frames, "io", pid=program.pid)
        assert len(found) > 1 and lost(frames, "io") == 0
        assert {name: total(found, name) for name in EXPECTED} == {name: CALLS * each for name, each in EXPECTED.items()}
        assert sum(row["read_requested_bytes"] or 0 for row in found) == CALLS * (271 + vector_bytes)
        assert sum(row["write_requested_bytes"] or 0 for row in found) == CALLS * (153 + vector_bytes)
        assert 0 < total(found, "wait_ns") < 60 * SECOND
        for name in ("EAGAIN", "EBADF"):
            assert total([row for row in descendants(found, "error") if row["name"] == name], "errors") == CALLS

    vector_calls = [row for row in descendants(rows(streamed.seen, "io"), "syscall") if row["name"] == "writev"]
    assert vector_calls and all(row["write_requested_bytes"] is None for row in vector_calls)
    files = descendants(rows(in_kernel.seen, "io"), "file")
    assert total([row for row in files if row["name"] == "[pipe]"], "bytes") == CALLS * 20
    own = [row for row in files if row["name"] == str(tmp_path / "data")]
    assert total(own, "bytes") == CALLS * 264 and own[0]["inode"] == str((tmp_path / "data").stat().st_ino)


@pytest.mark.parametrize("source", ["tracefs", "bpf"])
def test_a_restarted_call_is_one_call_and_shows_in_the_next_frame(workload, watch, source):
    program = workload("restarts", 3)
    kerntop = watch("-t", "io", "-p", program.pid, "--io-source", source)
    program.go().finish()
    kerntop.catch_up()
    for _ in range(3):
        kerntop.next()
    found = rows(kerntop.seen, "io")
    assert (total(found, "reads"), total(found, "writes"), total(found, "errors")) == (1, 1, 0)


@pytest.mark.guest_only
@pytest.mark.x86_only
def test_bpf_sees_32_bit_calls(workload, watch):
    program = workload("read32", 100)
    kerntop = watch("-t", "io", "-p", program.pid, "--io-source", "bpf", "-g", "file")
    program.go().finish()
    found = rows(kerntop.stop(), "io", name="/dev/zero")
    assert (total(found, "reads"), total(found, "read_bytes"), total(found, "read_requested_bytes")) == (100, 500, 500)


def test_a_command_is_watched_with_its_descendants_and_gives_its_status():
    script = "echo out; dd if=/dev/zero of=/dev/null bs=1000 count=7 status=none & wait; exit 7"
    done = run("--format", "json", "-t", "io", "--cumulative", "--", "sh", "-c", script, status=7)
    last = [json.loads(done.stdout.splitlines()[-1])]
    assert done.stderr == "out\n"
    assert {row["name"] for row in rows(last, "io")} == {"sh", "dd"}
    assert [(row["writes"], row["write_bytes"], row["exited"]) for row in rows(last, "io", name="dd")] == [(7, 7000, True)]
    assert "cannot run /no/such" in run("-t", "sched", "--", "/no/such", status=127).stderr
    run("-t", "sched", "--", "sh", "-c", "kill -TERM $$", status=143)


@pytest.mark.guest_only
@pytest.mark.sweep
def test_trace_files_agree_with_perfs_own_script(tmp_path):
    os.chdir(tmp_path)
    calls = [f"syscalls:sys_{edge}_{call}" for edge in ("enter", "exit") for call in ("read", "write")]
    events = " ".join(f"-e {event}" for event in [*calls, "sched:sched_process_exec"])
    job = f"sh -c 'echo | {WORKLOAD} io data 2 100 >/dev/null'"
    shell(f"""perf record -q -B -N --no-bpf-event -m 1024 {events} -o plain.data -- {job}
              perf record -q -B -N --no-bpf-event -m 1024 -z {events} -o packed.data -- {job}
              perf record -q -B -N --no-bpf-event -m 1024 {events} -o - -- {job} >pipe.data
              zstd -q plain.data -o whole.zst""")
    report = shell("perf script -i plain.data -s /usr/lib/perf-core/scripts/perl/rw-by-pid.pl")
    reads = [line.split() for line in report.split("failed reads")[0].splitlines()]
    by_tid = {int(line[0]): tuple(map(int, line[2:])) for line in reads if len(line) == 5 and line[0].isdigit()}

    def measured(name, **options):
        last = frames_of("-i", name, "--cumulative", "-g", "thread", **options)[-1:]
        return {row["tid"]: (row["reads"], row["read_requested_bytes"], row["read_bytes"])
                for row in rows(last, "io") if row["reads"]}
    assert len(by_tid) >= 3 and measured("plain.data") == measured("whole.zst") == by_tid
    with subprocess.Popen(["cat", "pipe.data"], stdout=subprocess.PIPE) as feeder:
        piped = measured("-", stdin=feeder.stdout)
    for other in (measured("packed.data"), measured("pipe.data"), piped):
        assert sorted(other.values()) == sorted(by_tid.values())
    assert "events not used: sched:sched_process_exec" in run("-i", "plain.data").stderr


@pytest.mark.guest_only
def test_trace_dat_feeds_io_and_memory(tmp_path):
    os.chdir(tmp_path)
    shell(f"""trace-cmd record -q -b 8000 -e syscalls:sys_enter_write -e syscalls:sys_exit_write \
                -e kmem:mm_page_alloc -e kmem:mm_page_free -o trace.dat \
                sh -c 'dd if=/dev/zero of=/dev/null bs=100 count=30 status=none; {WORKLOAD} touch 32' >/dev/null 2>&1
              trace-cmd reset""")
    last = frames_of("-i", "trace.dat", "--cumulative")[-1:]
    assert [(row["writes"], row["write_bytes"]) for row in rows(last, "io", name="dd")] == [(30, 3000)]
    toucher, = rows(last, "memory", name="toucher")
    assert toucher["peak_held_bytes"] == pytest.approx(32 << 20, rel=0.03) and toucher["rss_bytes"] is None


@pytest.mark.native_only
def test_a_buffer_is_read_as_it_fills_and_not_only_by_the_timer():
    calls, buffer_bytes, least_call_bytes, timer_ns = 4_000_000, 1 << 20, 64, SECOND // 10
    frames = frames_of("-t", "io", "--buffer-size", buffer_bytes, "--",
                       "dd", "if=/dev/zero", "of=/dev/null", "bs=1", f"count={calls // 2}", "status=none")
    counted = total(rows(frames, "io"), "reads") + total(rows(frames, "io"), "writes")
    timed_reads = sum(frame["interval_ns"] // timer_ns + 2 for frame in frames)
    assert counted >= calls or counted > 2 * timed_reads * buffer_bytes / least_call_bytes
