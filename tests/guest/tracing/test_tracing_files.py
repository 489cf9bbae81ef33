"""Trace files that the real tools record in ways that are easily misread."""
import os

import pytest

from harness import frames_of, rows, run, shell

pytestmark = pytest.mark.guest_only

WRITES = "-e syscalls:sys_enter_write -e syscalls:sys_exit_write"
JOB = "dd if=/dev/zero of=/dev/null bs=100 count=30 status=none"
PERF = "perf record -q -B -N --no-bpf-event --synth=no"


@pytest.mark.sweep
def test_trace_cmds_other_clocks_and_extracts(tmp_path):
    os.chdir(tmp_path)
    # Without the kernel's symbols, these take far less time.
    shell(f"""unshare -m sh -ec 'mount --bind /dev/null /proc/kallsyms
                  trace-cmd record -C counter {WRITES} -o counter.dat -F {JOB}
                  trace-cmd start -C local {WRITES}; {JOB}; trace-cmd stop; trace-cmd extract -o extract.dat
                  trace-cmd reset' >/dev/null 2>&1""")
    frame, = frames_of("-i", "counter.dat")
    assert [(row["writes"], row["wait_ns"]) for row in rows([frame], "io", name="dd")] == [(30, None)]
    assert frame["tabs"]["io"]["state"] == "degraded" and "clock, counter," in frame["tabs"]["io"]["reason"]
    last = frames_of("-i", "extract.dat", "--cumulative", "-t", "io,memory")[-1]
    assert rows([last], "io", name="dd")[0]["writes"] == 30 and last["tabs"]["io"]["state"] == "ok"
    assert "no kmem:" in last["tabs"]["memory"]["reason"]


@pytest.mark.release
def test_perfs_samples_missing_exits_and_folders(tmp_path):
    os.chdir(tmp_path)
    shell(f"""{PERF} -F 99 {WRITES} -o sampled.data -- {JOB}
              {PERF} -e syscalls:sys_enter_write -o entries.data -- {JOB}
              {PERF} --threads -a {WRITES} -e kmem:mm_page_alloc -e kmem:mm_page_free -o folder -- {JOB}""")
    assert "only a sample" in frames_of("-i", "sampled.data")[0]["tabs"]["io"]["reason"]
    assert "exits are missing" in run("-i", "entries.data", status=1).stderr
    for name in ("folder", "folder/data"):
        assert "perf inject -i FOLDER -o perf.data" in run("-i", name, status=1).stderr
    shell("perf inject -i folder -o perf.data")
    last = frames_of("-i", "perf.data", "--cumulative")[-1]
    assert rows([last], "io", name="dd")[0]["writes"] == 30 and "note" not in last["tabs"]["memory"]
