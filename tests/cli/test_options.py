import os
import re
import subprocess

import pytest

from harness import BUILD, FIXTURES, ROOT, run

STALL = FIXTURES / "stall-v1.kt"


@pytest.mark.parametrize("arguments, cause", [
    ("--frobnicate", "there is no option --frobnicate"),
    ("5", "an interval after -d"),
    ("-n 0", "--iterations: '0' is not a whole number"),
    ("-n", "--iterations"),
    ("-d 0.01", "the shortest interval is 0.1"),
    ("-d nan", "not a positive number"),
    ("--time -1", "--time"),
    ("-t sched,gpu", "'gpu' is not one of why, stuck"),
    ("-t ,", "the list is empty"),
    ("-p 1,x", "'x' is not a pid"),
    ("-t sched -g file", "no chosen tab has file"),
    ("-g file,lock", "no chosen tab has file with lock"),
    ("-t faults -s run_ns", "their measures are faults, wait_ns"),
    ("--format xml", "'xml' is not one of text, json"),
    ("--format csv", "choose it with -t"),
    ("--follow --format html", "only text or json"),
    ("--record-limit 5X --record x", "not a size"),
    ("--record-limit 5M", "needs --record"),
    ("--from +1s", "needs --input"),
    ("--start --stop", "cannot be used with"),
    ("-i x -- true", "cannot be used with COMMAND"),
    ("--explain 1 --json", "cannot be used with"),
    ("--explain 1 --explain 2", "one process or family at a time"),
    ("--append", "needs --record"),
    ("--log-incidents", "needs --output"),
    (f"-i {STALL} -u root", "does not say which user"),
    ("--", "a command must follow"),
    (f"-i {STALL} --from noon", "not a time"),
    (f"-i {STALL} --from +9s --to +3s", "after --to"),
])
def test_wrong_usage_gets_one_line_and_status_2(arguments, cause):
    done = run(*arguments.split(), status=2)
    assert cause in done.stderr and done.stderr.count("\n") == 1 and done.stdout == ""


def test_an_unknown_pid_is_a_failure():
    assert "there is no process 4194999" in run("-p", 4194999, status=1).stderr


def test_missing_privileges_get_the_remedy(unprivileged):
    message = run("-b", "-p", os.getpid(), status=1, prefix=unprivileged[1]).stderr
    assert "sudo kerntop" in message and message.count("\n") == 1


def test_every_option_is_in_the_man_page_and_the_completions():
    options = re.findall(r"^ +(?:(-\w), )?(--[a-z-]+)", run("--help").stdout, re.MULTILINE)
    manual = (ROOT / "man/kerntop.8").read_text().split(".SH OPTIONS")[1].split("\n.SH ")[0].replace("\\-", "-")
    tags = " ".join(re.findall(r"^\.TP\n(.*)", manual, re.MULTILINE))
    zsh = (ROOT / "share/_kerntop").read_text()
    assert len(options) > 30
    for name in filter(None, sum(options, ())):
        assert re.search(rf"(?<![\w-]){name}(?![\w-])", tags) and re.search(rf"{name}[',}}]", zsh), name
    assert re.fullmatch(r"kerntop \d+\.\d+\.\d+\n", run("--version").stdout)


def test_the_man_page_passes_lint():
    lint = subprocess.run(["mandoc", "-T", "lint", ROOT / "man/kerntop.8"], capture_output=True, text=True)
    assert (lint.returncode, lint.stdout) == (0, "")


@pytest.mark.parametrize("shell, setup", [
    ("bash --norc", f"source {ROOT}/share/kerntop.bash"),
    ("zsh -f", f"fpath=({ROOT}/share $fpath); autoload -U compinit; compinit -u -D"),
])
def test_completion(terminal, shell, setup):
    terminal.type(f"PATH={BUILD}:$PATH {shell}\n{setup}; echo loaded$?\n")
    terminal.expect("loaded0")
    terminal.type("kerntop --cumu\t-t sched,fau\t")
    terminal.expect("kerntop --cumulative -t sched,faults")
