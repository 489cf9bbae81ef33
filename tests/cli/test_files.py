import gzip
import json
import lzma
import os
import shutil
import struct
import subprocess
import time

import pytest

from harness import FIXTURES, KERNTOP, NOBODY, descendants, frames_of, rows, run, total

STALL = FIXTURES / "stall-v1.kt"
TRACES = ["dd.data", "dd-pipe-zstd.data", "dd.dat"]


def includes(now, then):
    """Later releases may add fields, but never drop or change one."""
    if isinstance(then, dict):
        return all(key in now and includes(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(includes, now, then))
    return now == then


def printed_then(name):
    """Headlines are left out, since each release's rules word them anew."""
    with gzip.open(FIXTURES / name) as printed:
        return [{key: value for key, value in json.loads(line).items() if key != "headline"} for line in printed]


def test_a_version_1_recording_replays_as_it_was_printed_live():
    frames = frames_of("-i", STALL)
    assert includes(frames, printed_then("stall-v1.json.gz"))
    assert frames[7]["headline"].startswith("writer 234 spent 8.0s in 8 threads waiting for locks")


def test_a_version_2_recording_keeps_its_chain_and_all_its_figures():
    path = FIXTURES / "hang-v2.kt"
    frames = frames_of("-i", path, "--whole-commands")
    assert includes(frames, printed_then("hang-v2.json.gz"))
    assert all(part in frames[0]["headline"] for part in ("client 189", "server 192", "server 193", "backup 191", "stopped"))
    page = run("-i", path, "--explain", 189).stdout
    assert "for a lock on /scratch/shop/db, held by backup 191 (backup.service, stopped" in page and "take_table_lock()" in page


def test_ranges_filters_and_groups_work_on_a_recording():
    def chosen(*options, **settings):
        return [(frame["time"], frame["tabs"]) for frame in frames_of("-i", STALL, *options, **settings)]
    whole = frames_of("-i", STALL)
    assert chosen("--from", "+2.5s", "--to", "+5.5s") == chosen()[2:5]
    assert chosen("--from", whole[7]["time"], "--to", whole[8]["time"][11:-1], env={"TZ": "UTC"}) == chosen()[7:9]
    assert frames_of("-i", STALL, "-n", 2) == whole[:2]
    assert "the recording runs from" in run("-i", STALL, "--from", "+1h", status=1).stderr
    last = frames_of("-i", STALL, "--cumulative", "--comm", "wri*", "-g", "cgroup,comm", "-s", "sleep_ns", "-t", "sched")[-1:]
    assert [(row["name"], row["threads"]) for row in descendants(rows(last, "sched", name="/demo"), "comm")] == [("writer", 9)]
    cut = rows(frames_of("-i", STALL, "--cumulative", "-t", "sched", "--rows", 2)[-1:], "sched")
    assert cut[-1]["name"] == "[other]" and len(cut) == 3 and total(cut, "run_ns") == total(rows(whole, "sched"), "run_ns")


def test_damage_is_reported_and_a_newer_version_refused(tmp_path):
    content = bytearray(STALL.read_bytes())
    content[-20] ^= 1
    (tmp_path / "damaged").write_bytes(content)
    done = run("-i", tmp_path / "damaged", "--format", "json")
    assert len(done.stdout.splitlines()) == 23 and "1 frame" in done.stderr
    content[8] = 7
    (tmp_path / "newer").write_bytes(content)
    assert "format version 7" in run("-i", tmp_path / "newer", status=1).stderr


@pytest.mark.parametrize("name", TRACES)
def test_trace_files_are_known_by_content_and_need_no_root(name, unprivileged):
    folder, nobody = unprivileged
    shutil.copyfile(FIXTURES / name, folder / "nameless")
    done = run("-i", folder / "nameless", "--format", "json", "--cumulative", prefix=nobody)
    last = [json.loads(done.stdout.splitlines()[-1])]
    assert [(row["writes"], row["write_bytes"]) for row in rows(last, "io", name="dd")] == [(30, 3000)]
    assert rows(last, "memory", name="dd")[0]["peak_held_bytes"] > 100_000
    assert "events not used: sched:sched_process_exec (1)" in done.stderr


@pytest.mark.parametrize("name", TRACES)
@pytest.mark.parametrize("part", [0.002, 0.3, 0.7, 0.9])
def test_a_cut_trace_file_is_called_so(name, part, tmp_path):
    content = (FIXTURES / name).read_bytes()
    (tmp_path / "cut").write_bytes(content[:int(len(content) * part) | 17])
    assert "cut short" in run("-i", tmp_path / "cut", status=1).stderr


@pytest.mark.parametrize("content, cause", [(None, "No such file"), (b"", "is empty"), (b"hello\n", "not a kerntop recording"),
                                            (b"KERNTOP\n\1\0\0\0", "no whole frame"), (b"2ELIFREP" * 9, "byte order")])
def test_a_file_that_cannot_be_used_is_named_with_the_cause(content, cause, tmp_path):
    if content is not None:
        (tmp_path / "input").write_bytes(content)
    done = run("-i", tmp_path / "input", status=1)
    assert f"{tmp_path}/input: " in done.stderr and cause in done.stderr and done.stdout == ""


@pytest.mark.parametrize("pack, program", [(gzip.compress, "gzip"), (lzma.compress, "xz")])
def test_a_packed_file_is_named_with_the_command_that_unpacks_it(pack, program, tmp_path):
    (tmp_path / "packed").write_bytes(pack((FIXTURES / "dd.data").read_bytes()))
    assert f"with {program} -dc" in run("-i", tmp_path / "packed", status=1).stderr
    assert "is a folder, not a file" in run("-i", tmp_path, status=1).stderr


def tab_of(tmp_path, content, tab):
    (tmp_path / "changed").write_bytes(content)
    return frames_of("-i", tmp_path / "changed", "--cumulative", "-t", "io,memory")[-1]["tabs"][tab]


@pytest.mark.parametrize("damage", [b"name; sched_process_exec\nID: ", b"name: sched_process_exec\nID: \xff"])
def test_an_event_whose_format_does_not_parse_is_ignored(damage, tmp_path):
    content = (FIXTURES / "dd.data").read_bytes()
    at = content.index(b"name: sched_process_exec")
    io = tab_of(tmp_path, content[:at] + damage + content[at + len(damage):], "io")
    assert io["state"] == "ok" and io["rows"][0]["writes"] == 30


def test_an_event_may_have_a_long_name(tmp_path):
    content = (FIXTURES / "dd.data").read_bytes()
    start = content.index(b"name: sched_process_exec")
    size, = struct.unpack_from("=Q", content, start - 8)
    text = content[start:start + size].replace(b"sched_process_exec", b"x" * 239, 1)[:size]
    assert tab_of(tmp_path, content[:start] + text + content[start + size:], "io")["rows"][0]["writes"] == 30


def test_what_a_perf_file_lacks_is_said(tmp_path):
    content = (FIXTURES / "dd.data").read_bytes()
    assert "pages that others freed" in tab_of(tmp_path, content, "memory")["note"]
    assert "exits are missing" in tab_of(tmp_path, content.replace(b"sys_exit_write", b"sys_exit_wrote"), "io")["reason"]
    assert "exits of write are" in tab_of(tmp_path, content.replace(b"sys_exit_write", b"sys_exit_readv"), "io")["reason"]

    first_attribute, = struct.unpack_from("=Q", content, 24)
    sampled = bytearray(content)
    struct.pack_into("=Q", sampled, first_attribute + 16, 100)
    assert "only a sample" in tab_of(tmp_path, sampled, "io")["reason"] and tab_of(tmp_path, sampled, "memory")["state"] == "ok"

    # The kernel's count of lost records, and perf's own count of the same loss.
    piped = (FIXTURES / "dd-pipe-zstd.data").read_bytes()
    records, samples = struct.pack("=IHHQQ", 2, 0, 72, 0, 5) + bytes(48), struct.pack("=IHHQ", 13, 0, 64, 7) + bytes(48)
    for tail in (samples, records + samples):
        io = tab_of(tmp_path, piped + tail, "io")
        assert (io["state"], io["lost"]) == ("degraded", 7)


def test_a_long_file_shows_progress():
    content = (FIXTURES / "dd-pipe-zstd.data").read_bytes()
    end_of_round = struct.pack("=IHH", 68, 0, 8)
    with subprocess.Popen([KERNTOP, "-i", "-"], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL,
                          stderr=subprocess.PIPE) as kerntop:
        kerntop.stdin.write(content + end_of_round * 50_000)
        kerntop.stdin.flush()
        time.sleep(2.5)
        assert b"kerntop: reading -: " in kerntop.communicate(end_of_round * 100_000)[1]


def test_a_tab_that_the_trace_cannot_feed_is_refused():
    assert "'sched' is not one of io, memory" in run("-i", FIXTURES / "dd.data", "-t", "sched", status=2).stderr


def test_output_never_harms_an_existing_file(tmp_path):
    shutil.copyfile(STALL, tmp_path / "recording")
    assert "will not overwrite" in run("-i", tmp_path / "recording", "-o", tmp_path / "recording", status=1).stderr
    assert (tmp_path / "recording").read_bytes() == STALL.read_bytes()
    (tmp_path / "log").write_text("earlier\n")
    run("-i", tmp_path / "missing", "-o", tmp_path / "log", status=1)
    assert (tmp_path / "log").read_text() == "earlier\n"
    assert "No space left" in run("-i", STALL, "-o", "/dev/full", status=1).stderr
    assert run("-i", STALL, "-n", 1, "-o", "/dev/stdout").stdout.startswith("kerntop  ")


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can make a link that is another user's")
@pytest.mark.parametrize("options", [["-i", STALL, "-o"], ["-i", STALL, "--format", "prometheus", "-o"], ["-p", 1, "--record"]])
def test_another_users_symlink_is_not_followed(options, unprivileged):
    folder, _ = unprivileged
    (folder / "precious").mkdir()
    (folder / "theirs").mkdir()
    (folder / "theirs").chmod(0o777)
    for link, target, path in (("file", "../precious/new", "file"), ("folder", "../precious", "folder/new")):
        subprocess.run([*NOBODY, "ln", "-s", target, folder / "theirs" / link], check=True)
        assert "symbolic link that user 65534 made" in run(*options, folder / "theirs" / path, status=1).stderr
    assert not os.listdir(folder / "precious")


def test_a_reader_that_leaves_is_no_error():
    done = subprocess.run(["bash", "-o", "pipefail", "-c", f"{KERNTOP} -i {STALL} --format json | head -c 1"],
                          capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")


@pytest.mark.parametrize("pack", [gzip.compress, lzma.compress, lambda content: bytes(1024) + content])
@pytest.mark.parametrize("form", ["text", "prometheus"])
def test_output_overwrites_no_packed_trace_or_image(pack, form, tmp_path):
    content = pack((FIXTURES / "dd.data").read_bytes())
    (tmp_path / "data").write_bytes(content)
    assert "will not overwrite" in run("-i", STALL, "--format", form, "-o", tmp_path / "data", status=1).stderr
    assert (tmp_path / "data").read_bytes() == content


def test_output_goes_to_no_setting_of_the_kernels():
    assert "a setting of the kernel's" in run("-i", STALL, "-o", "/proc/self/comm", status=1).stderr


def test_whoever_could_read_the_old_file_cannot_read_the_report(tmp_path):
    report = tmp_path / "report"
    report.write_text("earlier\n")
    report.chmod(0o644)
    with report.open() as opened_before:
        run("-i", STALL, "-n", 1, "-o", report)
        assert opened_before.read() == "earlier\n"
    assert report.read_text().startswith("kerntop  ") and report.stat().st_mode & 0o777 == 0o600


def test_append_continues_the_output_with_one_heading(tmp_path):
    options = ["-i", STALL, "-n", 1, "-t", "sched", "--rows", 1]
    heading, *lines = run(*options, "--format", "csv").stdout.splitlines()
    log = tmp_path / "log.csv"
    run(*options, "--append", "-o", log)
    log.write_text(log.read_text() + "half a li")
    log.chmod(0o644)
    run(*options, "--append", "-o", log)
    assert log.read_text().splitlines() == [heading, *lines, "half a li", *lines] and log.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("name, options, start", [("a.json", [], "{"), ("a.HTML", [], "<!"), ("a.prom", [], "# "),
                                                  ("a.log", [], "kerntop"), ("a.json", ["--format", "text"], "kerntop")])
def test_the_suffix_chooses_the_format(name, options, start, tmp_path):
    run("-i", STALL, "-n", 1, "-o", tmp_path / name, *options)
    assert (tmp_path / name).read_text().startswith(start)


def test_an_old_recordings_commands_are_masked_unless_they_are_asked_for():
    path = FIXTURES / "hang-v2.kt"
    for options in (["--json"], ["--explain", 189]):
        assert "client chain /scratch/shop/db" in run("-i", path, *options, "--whole-commands").stdout
        assert "client *** /scratch/shop/db" in run("-i", path, *options).stdout
        assert "/scratch/shop/client " not in run("-i", path, *options, "--no-commands").stdout


def test_a_recorded_process_is_explained_by_its_name():
    path = FIXTURES / "hang-v2.kt"
    assert run("-i", path, "--explain", "backup").stdout == run("-i", path, "--explain", 191).stdout
    assert "could be bash " in run("-i", path, "--explain", "bash", status=2).stderr
    assert "is called 'nothing'" in run("-i", path, "--explain", "nothing", status=1).stderr
    assert "backup 191" in run("--explain", "-i", path).stdout


def test_options_are_taken_as_other_tools_spell_them():
    usual = frames_of("-i", STALL, "--from", "+2s", "--to", "+4s", "-g", "process", "-s", "run_ns")
    typed = run("-i", STALL, "--json", "--since", "+2s", "--until", "+4s", "-g", "pid", "-s", "cpu", "-t", "all")
    assert [json.loads(line) for line in typed.stdout.splitlines()] == usual


def test_a_repeated_filter_admits_each_choice():
    def names(*options):
        return {row["name"] for row in rows(frames_of("-i", STALL, "-t", "sched", *options), "sched")}
    assert names("--comm", "writer", "--comm", "reader") == {"writer", "reader"}
    assert names("--cgroup", "demo", "--cgroup", "/absent") == names("--cgroup", "/demo") != set()
