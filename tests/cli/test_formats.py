import csv
import hashlib
import io
import json
import os
import re
import socket
import subprocess
import urllib.error
import urllib.request

import jsonschema
import pytest

from harness import FIXTURES, ROOT, eventually, frames_of, rows, run, total

STALL = FIXTURES / "stall-v1.kt"


def test_json_follows_the_schema():
    schema = json.loads((ROOT / "share/kerntop.schema.json").read_text())
    validator = jsonschema.Draft202012Validator(schema)
    validator.check_schema(schema)
    frames = frames_of("-i", STALL)
    cut = frames_of("-i", STALL, "--cumulative", "--rows", 1)[-1]
    for frame in [*frames[::3], cut, *frames_of("-i", FIXTURES / "dd.data")]:
        validator.validate(frame)
    broken = next(frame for frame in frames if rows([frame], "faults"))
    del rows([broken], "faults")[0]["children"][0]["wait_ns"]
    assert not validator.is_valid(broken)


def test_text_has_the_headline_on_top_and_no_escape_codes():
    frames = run("-i", STALL).stdout.split("kerntop  20")[1:]
    assert len(frames) == 24 and all(re.fullmatch(r"[ -~\n]*", frame) for frame in frames)
    assert any(re.match(r"writer \d+ spent .* i_rwsem behind holder", frame.splitlines()[1]) for frame in frames)
    assert " .../index\n" in run("-i", STALL, "--max-depth", 1).stdout


def test_csv_has_one_header_and_a_line_for_each_leaf(tmp_path):
    run("-i", STALL, "--format", "csv", "-t", "faults", "-o", tmp_path / "faults.csv")
    text = (tmp_path / "faults.csv").read_bytes().decode()
    assert text.startswith("time,interval_ns,file,process,faults,wait_ns,max_wait_ns,pid,device,inode\r\n")
    lines = list(csv.DictReader(io.StringIO(text, newline="")))
    assert sum(int(line["faults"]) for line in lines if line["file"] == "/scratch/data/index") == 200


def test_metrics_pass_promtool_and_come_through_node_exporter(tmp_path):
    metrics = tmp_path / "kerntop.prom"
    run("-i", STALL, "--format", "prometheus", "-o", metrics, umask=0o077)
    assert metrics.stat().st_mode & 0o777 == 0o644 and os.listdir(tmp_path) == [metrics.name]
    subprocess.run(["promtool", "check", "metrics"], input=metrics.read_bytes(), check=True)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"

    def scrape():
        try:
            return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"http://{address}/metrics").read().decode()
        except urllib.error.URLError:
            return None
    with subprocess.Popen(["prometheus-node-exporter", f"--web.listen-address={address}", "--collector.disable-defaults",
                           "--collector.textfile", f"--collector.textfile.directory={tmp_path}"]) as exporter:
        try:
            page = eventually(scrape, 20)
        finally:
            exporter.terminate()
    assert "node_textfile_scrape_error 0" in page
    waited = float(re.search(r'^kerntop_locks_wait_seconds_total{cgroup="/demo",comm="writer"} (.*)', page, re.MULTILINE)[1])
    by_name = frames_of("-i", STALL, "-g", "comm")
    assert waited == pytest.approx(total(rows(by_name, "locks", name="writer"), "wait_ns") / 1e9)


def test_html_is_one_page_that_a_browser_shows(tmp_path):
    run("-i", STALL, "--format", "html", "-o", tmp_path / "report.html")
    assert not re.search(r"https?:|src=|<script|<link|url\(", (tmp_path / "report.html").read_text())
    page = subprocess.run(
        ["chromium", "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
         "--disable-component-update", "--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND",
         *(["--no-sandbox"] if os.geteuid() == 0 else []), f"--user-data-dir={tmp_path}/profile", "--dump-dom",
         f"file://{tmp_path}/report.html"], capture_output=True, text=True, check=True, timeout=120).stdout
    locks = page.split('<h2 id="locks">')[1].split("<h2")[0]
    for part in ("Top 10 by WAIT", "Top 20", 'class="box-plot"', '<h3 class="type">rwsem</h3>', "vfs_write"):
        assert part in locks
    assert re.findall(r'<h2 id="(\w+)">', page) == ["why", "stuck", "sched", "faults", "locks", "io", "memory"]
    lock = rows(frames_of("-i", STALL, "--cumulative")[-1:], "locks")[0]
    assert f"i_rwsem (rwsem) {lock['address']}</td><td>{lock['contended']}</td><td>{lock['wait_ns'] / 1e9:.1f}s<" in locks


def rows_in(printed, arguments):
    """Leaves out the findings, which each release works out anew, and the series that releases have added."""
    if "text" in arguments:
        return re.sub(r"(?ms)^kerntop  .*?^(?=\[why\])", "", printed)
    if "html" in arguments:
        return printed[printed.index("<nav>"):]
    return re.sub(r"(?m)^.*kerntop_(findings|blind|tab_sampled)\b.*\n", "", printed) if "prometheus" in arguments else printed


def test_every_format_has_the_rows_that_the_first_releases_printed():
    for line in (FIXTURES / "stall-v1.sha256").read_text().splitlines():
        digest, *arguments = line.split()
        assert hashlib.sha256(rows_in(run("-i", STALL, *arguments).stdout, arguments).encode()).hexdigest() == digest, arguments


def test_text_folds_quiet_rows_unless_their_number_is_given():
    folded, whole = (run("-i", STALL, *options).stdout for options in ([], ["--rows", 20]))
    assert "--rows lists them" in folded and "--rows lists them" not in whole and len(folded) < len(whole)


def test_names_are_taken_in_any_case_by_title_or_by_their_last_part():
    plain = run("-i", STALL, "-t", "sched,io", "-g", "cgroup", "-s", "runnable_ns", "--cgroup", "/demo", "--time", 5).stdout
    assert "/demo" in plain and plain.count("kerntop  20") == 5
    assert run("-i", STALL, "-t", "Sched,I/O", "-g", "CGROUP", "-s", "runq", "--cgroup", "demo",
               "--time", "5000ms").stdout == plain
    assert frames_of("-i", STALL, "--from", "-2.5s") == frames_of("-i", STALL)[-3:]
    assert frames_of("-i", STALL, "-p", 234, 225) == frames_of("-i", STALL, "-p", "234,225")


def test_what_the_log_said_of_a_device_is_told_once_and_by_its_usual_name():
    frame, = frames_of("-i", FIXTURES / "incidents/wreckage.kt", "-n", 1)
    assert [(each["kind"], each["culprit"]["name"]) for each in frame["findings"] if each["culprit"]["type"] == "device"] == [
        ("read_only", "vdc"), ("io_error", "vg0/broken")]


def test_a_recording_gives_its_incidents_and_explains_a_process():
    began, last = run("-i", STALL, "--format", "incidents").stdout.splitlines()
    assert re.fullmatch(r"\S+Z began: writer 234 spent .* behind holder 236\.", began) and "after 6.0s, with 39.7s lost" in last
    page = run("-i", STALL, "--explain", 234).stdout
    assert page.startswith("writer 234") and "cgroup     /demo" in page
    assert re.search(r"Verdict\n  writer 234.* waiting for locks", page)
    assert "nothing was seen of process 9" in run("-i", STALL, "--explain", 9, status=1).stderr


def test_the_alert_rules_fire_on_what_they_are_for():
    subprocess.run(["promtool", "test", "rules", ROOT / "tests/cli/alerts_test.yml"], check=True)
