"""The TUI and recording on a live kernel."""
import json
import platform
import re
import shutil
import time

import jsonschema
import pytest

from harness import FIXTURES, KERNTOP, LINUX_5_10, ROOT, WORKLOAD, eventually, frames_of, run


def test_the_tui_pauses_rewinds_and_starts_streaming_tabs_on_demand(terminal, workload, tmp_path):
    program = workload("io", tmp_path / "data", 1, 100)
    terminal.start("-p", program.pid, "-d", 0.2, "--record", tmp_path / "tui.kt").expect("Nothing is stalled", "cost", "live")
    assert frames_of("-i", tmp_path / "tui.kt", "-n", 1)[0]["tabs"]["io"]["state"] == "off"
    terminal.press("6").expect("[6 I/O]", "Nothing to show")
    terminal.press("c").expect("cumulative")
    program.go().finish()
    terminal.expect(f"workload {program.pid} (exited)", "27.7K")
    terminal.press("x").expect("Collection is stopped")
    terminal.press("m").expect("PAUSED -", "BYTES/s", f"workload {program.pid}")
    terminal.press("l", "3", "Space").expect("PAUSED")
    clock = re.search(r"\d\d:\d\d:\d\d", terminal.screen())[0]
    assert clock in terminal.wait_for(lambda screen: re.search(r"PAUSED -[2-9]\.\ds", screen))
    terminal.press("Space").expect(" live")
    terminal.type("d0.5\n")
    terminal.wait_for(lambda screen: re.search(r" [45]\d\dms  lost", screen))
    opened = time.monotonic()
    terminal.press("7").expect("[7 Memory]", "cumulative", "PEAKRSS")
    screen = terminal.wait_for(lambda screen: "Starting" not in screen and re.search(r"\ds  lost", screen))
    assert float(re.search(r"([\d.]+)s  lost", screen)[1]) <= time.monotonic() - opened + 0.1
    terminal.press("q").expect("status 0")


def test_a_limit_rotates_the_recording_and_both_halves_are_read(workload, tmp_path):
    path = tmp_path / "rotating.kt"
    options = ["-t", "sched", "-p", workload("idle", 3).pid, "-d", 0.1, "--record", path, "--record-limit", "3K"]
    live = frames_of(*options, "-n", 40)
    assert path.stat().st_size + (tmp_path / "rotating.kt.1").stat().st_size <= 3072
    kept = frames_of("-i", path)
    assert len(frames_of("-i", f"{path}.1")) < len(kept) < 40 and kept == live[-len(kept):]
    more = frames_of(*options, "-n", 2, "--append")
    assert frames_of("-i", path)[-3:] == live[-1:] + more


def test_append_continues_a_recording_of_version_1(workload, tmp_path):
    path = shutil.copy(FIXTURES / "stall-v1.kt", tmp_path)
    before = frames_of("-i", path, "-t", "sched")
    more = frames_of("-t", "sched", "-p", workload("idle", 0).pid, "-d", 0.1, "-n", 2, "--record", path, "--append")
    assert frames_of("-i", path, "-t", "sched") == before + more


def test_live_json_follows_the_schema_and_metrics_are_replaced_each_interval(workload, programs, tmp_path):
    validator = jsonschema.Draft202012Validator(json.loads((ROOT / "share/kerntop.schema.json").read_text()))
    script = f"echo | {WORKLOAD} faults {tmp_path}/cold 3"
    lines = frames_of("--io-source", "bpf", "--", "sh", "-c", script) + frames_of("--follow", "--", "sh", "-c", script)
    assert len(lines) >= 4
    for line in lines:
        validator.validate(line)

    metrics = tmp_path / "kerntop.prom"
    programs(KERNTOP, "-t", "sched", "-p", workload("spin", 1, 100).go().pid, "-d", 0.1, "--format", "prometheus", "-o", metrics)
    seen = []
    while len(set(seen)) < 4:
        text = eventually(lambda: metrics.exists() and metrics.read_text())
        seen.append(float(re.search(r'run_seconds_total{comm="workload".*} (.*)', text)[1]))
    assert seen == sorted(seen)


@pytest.mark.guest_only
@pytest.mark.short
@pytest.mark.loads
def test_every_program_loads():
    holds = ["--lock-holds"] if platform.machine() == "x86_64" else []
    report = run("--check", *holds, "--io-source", "bpf", status=1 if LINUX_5_10 else 0).stdout.splitlines()[1:]
    amiss = dict(line.split(None, 1) for line in report if line.split()[1:] != ["ok"])
    assert len(report) == 13 and set(amiss) == ({"why", "stuck", "locks", "blame"} if LINUX_5_10 else set()), report
    assert all(told.endswith("no contention tracepoints (Linux 5.19 or later has them)") for told in amiss.values())
