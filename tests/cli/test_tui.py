"""The TUI in tmux, on a recording, so that every screen is known."""
import os
import re
import shutil
import signal
from pathlib import Path

import pytest

from harness import FIXTURES, KERNTOP, eventually, run

STALL = FIXTURES / "stall-v1.kt"


def table(screen):
    """The names in the rows below the heading."""
    lines = screen.splitlines()[:-1]
    start = next((index for index, line in enumerate(lines) if re.search("[▼▲]", line)), len(lines))
    return [match[1] for line in lines[start + 1:] if (match := re.match(r"[ ▸▾├└─│]+(\S+)", line))]


def selected(terminal):
    """The name and pid in the highlighted row."""
    lines = [line for line in terminal.screen(styled=True).splitlines()[5:] if re.search(r"\x1b\[(\d+;)*7m", line)]
    return re.sub(r"\x1b\[[\d;]*m", "", lines[0]).split()[1:3] if lines else [None]


@pytest.fixture
def sched(terminal):
    terminal.start("-i", STALL, "-t", "sched", "--cumulative").expect("[3 Sched]", "RUN▼")
    return terminal


def test_a_stall_is_found_by_its_sparkline_without_root(terminal, unprivileged):
    folder, nobody = unprivileged
    shutil.copyfile(STALL, folder / "stall.kt")
    screen = terminal.start("-i", folder / "stall.kt", prefix=nobody).expect("guest", "load", "lost 0", "frame 1/24")
    assert re.match(r" ▁+.?█{3,}.?▁+ ", screen.splitlines()[2])
    terminal.click(screen.splitlines()[2].index("█") + 1, 2)
    terminal.expect("waiting for locks, now on i_rwsem", "behind holder", "rwsem 2.6s", "▆▆▆▆▆▆", "▆ LOCK")
    screen = terminal.press("Enter").expect("[2 Stuck]", "process:writer", "i_rwsem (rwsem)")
    assert table(screen)[0] == "holder"
    terminal.press("Enter").expect("handle_userfault", "cgroup /demo", "certain yes", "history")
    terminal.press("Down", "Down").expect("stack ext4_buffered_write_iter", "vfs_write")
    terminal.press("Escape", "Escape").expect("[1 Why]")
    terminal.press("0", "]", "]", "[").expect("frame 2/24")
    terminal.press("l").expect("frame 24/24", "Nothing is stalled")
    terminal.press("5", "m", "i").expect("single waits", "i_rwsem")


def test_tabs_change_by_number_tab_and_mouse(sched):
    sched.press("Tab").expect("[4 Faults]", "/scratch/data/index")
    sched.press("BTab", "BTab").expect("[2 Stuck]")
    screen = sched.press("7").expect("[7 Memory]", "toucher")
    sched.click(screen.splitlines()[1].index("Locks"), 1)
    sched.expect("[5 Locks]")


def test_every_column_sorts_both_ways_and_the_selection_follows(sched):
    sched.press("Down", "Down")
    row = eventually(lambda: (found := selected(sched))[0] == table(sched.screen())[2] and found)
    for title in ("RUNQ", "SLEEP", "DSTATE", "STOP", "CSW", "PREEMPT", "SLEEPS", "DSLEEPS", "MAXRUNQ"):
        sched.press(">").expect(f" {title}▼")
        sched.press("R").expect(f" {title}▲")
        eventually(lambda: selected(sched) == row, 10)
    sched.click(3, 4)
    names = table(sched.expect("THREAD▲"))
    assert names == sorted(names) and len(names) > 4
    sched.click(3, 4)
    screen = sched.expect("THREAD▼")
    assert table(screen) == sorted(table(screen), reverse=True) != names and selected(sched) == row
    sched.click(screen.splitlines()[4].index("RUNQ"), 4)
    sched.expect("RUNQ▼")


def test_filters_hold_across_tabs(sched):
    sched.type("/writ")
    pid = re.search(r"writer (\d+)", sched.wait_for(lambda screen: table(screen) == ["writer"]))[1]
    sched.press("Enter", "6").wait_for(lambda screen: "search:writ" in screen and "I/O]" in screen)
    sched.press("=", "p").type("x\n")
    sched.expect("'x' is not a pid")
    sched.press("BSpace").type(f"{pid}\n")
    for tab in "37":
        sched.press(tab).wait_for(lambda screen: f"[{tab} " in screen and table(screen) == ["writer"] and f"pid:{pid}" in screen)


def test_trees_fold_regroup_and_scroll(sched):
    sched.type("/writer\n")
    sched.press("Right").wait_for(lambda screen: table(screen) == ["writer"] * 10)
    sched.resize(80, 10)
    sched.press("End").expect("└─")
    sched.expect_gone("▾ writer")
    sched.press("Left", "Left").wait_for(lambda screen: table(screen) == ["writer"])
    sched.resize(80, 24)
    for key, heading in (("t", "\n THREAD "), ("o", "COMM / PROCESS"), ("c", "CGROUP / PROCESS")):
        sched.press("g").expect("Group by", "cgroup / process")
        sched.press(key).expect(heading)
    sched.press("*").expect("▾ /demo", "writer")
    sched.press("G").expect("Group by:", "process,comm,cgroup,thread")
    sched.type("comm,thread\n")
    sched.expect("COMM / THREAD")
    sched.press("Enter").expect("run-queue latency", " to ")


def test_help_and_tops_keys(sched):
    sched.press("F1").expect("major page faults", "7 Memory", "explain a process", "q     quit")
    sched.press("NPage").expect("time on a CPU", "MAXRUNQ")
    sched.press("End").expect("q F10")
    sched.press("Escape", "M").expect("[7 Memory]", " RSS▼")
    sched.press("P").expect("[3 Sched]", "frame 1/24")
    sched.press("N").expect("PID▲")
    sched.press("F10").expect("status 0")


def test_narrow_screens_drop_columns_and_any_size_is_survived(sched):
    sched.resize(170, 24)
    sched.expect("DSLEEPS")
    sched.resize(40, 12)
    sched.wait_for(lambda screen: "RUN▼" in screen and "DSLEEPS" not in screen and "%" not in screen)
    for width, height in ((1, 1), (2, 50), (200, 2), (7, 5), (59, 6)):
        sched.resize(width, height)
        sched.press("i", "1", "m", "?", "Down", "h", "g", "Down", "Escape", "3")
    sched.resize(80, 24)
    # Every key has had its effect: the details are open, on the frame of the peak.
    screen = sched.expect("[3 Sched]", "e Explain", "─ Details", "process holder 233")
    assert "frame 7/24" in screen and table(screen)[0] == "holder" and "process holder 233" in screen


def test_the_header_keeps_still_from_frame_to_frame(sched):
    for width in range(101, 105):
        sched.resize(width, 24)
        sched.press("0")
        places = set()
        for frame in range(1, 25):
            position = f"frame {frame}/24"
            screen = sched.wait_for(lambda screen: screen.splitlines()[2].find(position) == width - 1 - len(position))
            places.add(screen.index(" load"))
            sched.press("]")
        assert len(places) == 1


def test_no_color_and_ascii(terminal):
    terminal.start("-i", STALL, "--cumulative", prefix=["env", "NO_COLOR=1", "LC_ALL=C"]).expect("STALLv", "LLLL", "+ writer")
    terminal.press("*", "4", "i").expect("####", "Details")
    styled = terminal.screen(styled=True)
    assert styled.isascii() and not re.search(r"\x1b\[(\d+;)*[349][0-8]", styled)


def is_restored(terminal):
    return [terminal.property(name) for name in ("alternate_on", "cursor_flag", "mouse_any_flag")] == ["0", "1", "0"]


@pytest.mark.parametrize("ending", ["q", "C-c", signal.SIGTERM, signal.SIGHUP, signal.SIGABRT, signal.SIGSEGV], ids=str)
def test_the_terminal_is_restored_however_it_ends(terminal, ending):
    terminal.type("ulimit -c 0; before=$(stty -g)\n")
    terminal.start("-i", STALL)
    assert not is_restored(terminal)
    if isinstance(ending, str):
        terminal.press(ending)
    else:
        os.kill(terminal.kerntop_pid(), ending)
    eventually(lambda: is_restored(terminal), 20)
    terminal.type('[ "$(stty -g)" = "$before" ]; echo "same $?"\n')
    terminal.expect("same 0")


def test_ctrl_z(sched):
    sched.press("C-z").expect("Stopped")
    assert is_restored(sched)
    sched.resize(100, 30)
    sched.type("fg\n")
    assert len(sched.expect("RUN▼", "q Quit").splitlines()[-1]) > 80
    sched.press("4").expect("[4 Faults]")


def test_it_exits_when_its_terminal_goes_away(terminal):
    status = Path(f"/proc/{terminal.start('-i', STALL, prefix=['env', '--ignore-signal=HUP']).kerntop_pid()}/status")
    terminal.close()
    eventually(lambda: not status.exists() or "zombie" in status.read_text(), 20)


def test_a_trace_file_opens_in_the_tui(terminal):
    terminal.start("-i", FIXTURES / "dd.data").expect("[1 I/O]", "dd ", "2.9K", "events not used")
    terminal.press("2").expect("PEAKHELD▼", "dd ")


def test_escape_sequences_that_terminfo_lacks_are_keys_or_are_ignored_whole(terminal):
    terminal.start("-i", STALL, "-t", "sched", "--cumulative", prefix=["env", "TERM=xterm"]).expect("RUN▼")
    last = table(terminal.screen())[-1]
    for sequence in ("\x1bOq", "\x1b[1;9q", "\x1bq", "\x1b[4~"):
        terminal.tmux("send-keys", "-H", *sequence.encode().hex(" ").split())
    eventually(lambda: selected(terminal)[0] == last, 10)
    terminal.press("y").expect("[3 Sched]", "y does nothing")


def test_a_search_that_matches_nothing_says_so(terminal):
    terminal.start("-i", STALL).type("/zebra\n")
    assert "Nothing is stalled" not in terminal.expect("Nothing matches 'zebra'")


def test_n_opens_the_net_tab_of_a_recording_that_numbers_it(terminal):
    terminal.start("-i", FIXTURES / "incidents/proxy_chain.kt").press("n").expect("[8 Net]", "127.0.0.1:9000 (app ")


def test_keys_go_to_an_incident_and_to_a_typed_time(terminal):
    terminal.start("-i", STALL).press("!").expect("Incidents", "6.0s  writer 234 spent")
    terminal.press("Enter").expect("behind holder 236", "STALL▼")
    terminal.type("@+12.5s\n")
    terminal.expect("frame 13/24")


def test_settings_are_saved_and_read_back_but_never_by_batch_output(terminal, tmp_path):
    config = tmp_path / "own" / "config"
    batch = run("-i", STALL).stdout
    terminal.start("-i", STALL, "--config", config).press("3", "g", "c", ">", "c", "W").expect("saved in")
    terminal.press("q").expect("status 0")
    assert run("-i", STALL, "--config", config).stdout == batch
    expected = ("[3 Sched]", "CGROUP / PROCESS", "RUNQ▼", "cumulative")
    for text in (config.read_text(), "\ufeff# mine\r\n[kerntop]\r\nFirst_Tab = 'Sched'\r\n\r\ngroup-by = cgroup, process\r\n"
                                     "sort=RUNQ  # waiting\r\ncumulative\u00a0=\u00a0yes\r\ndelay = 500 ms"):
        config.write_text(text, newline="")
        terminal.type("clear\n")
        terminal.start("-i", STALL, "--config", config).expect(*expected)
        terminal.press("q").expect("status 0")
    terminal.start("-i", STALL, "--config", config, "-t", "faults").expect("[4 Faults]")
    config.write_text("sorting = run_ns\n")
    terminal.press("q").type(f"clear; {KERNTOP} -i {STALL} --config {config}; echo status $?\n")
    terminal.wait_for(lambda screen: "sorting: there is no such setting" in screen.replace("\n", "") and "status 2" in screen)


def test_a_screen_that_cannot_start_says_so_though_its_pipe_has_gone_quiet(terminal, tmp_path):
    os.mkfifo(tmp_path / "trace")
    with open(tmp_path / "trace", "r+b", buffering=0) as pipe:
        pipe.write((FIXTURES / "dd-pipe-zstd.data").read_bytes()[:4096])
        terminal.type(f'TERM=dumb {KERNTOP} -i {tmp_path}/trace; echo "status $?"\n')
        terminal.expect("cannot draw on a terminal of type 'dumb'", "status 1")
