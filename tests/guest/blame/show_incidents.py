"""Saves the screens and reports of each incident in /out. scripts/pictures runs it in a guest."""
import shutil
import sys
import time
from pathlib import Path

from failures import FAILURES
from harness import run, shell
from incidents import INCIDENTS, Services
from terminal import Terminal

REPORTS = {"chain": ["-t", "stuck"], "outage": ["-t", "stuck"], "proxy_chain": ["-t", "stuck,net"],
           "noisy_neighbour": ["-t", "blame", "--container", "api"],
           "backup": ["-t", "blame,disk"], "thrashing": ["-t", "why,blame", "--container", "search"]}


def show(incident, folder):
    out = f"/out/{incident.__name__}"
    with Services(folder) as scene:
        told = incident(scene)
        terminal = Terminal(folder / "tmux")
        scene.callback(terminal.close)
        terminal.start().expect(*told)
        for width, height in ((80, 24), (110, 18), (200, 50)):
            terminal.resize(width, height)
            time.sleep(3)
            Path(f"{out}-{width}.screen").write_text(terminal.tmux("capture-pane", "-peN"))
        terminal.resize(80, 24)
        for key, page in (("f", "list"), ("Enter", "evidence"), ("Enter", "rows")):
            terminal.press(key)
            time.sleep(2)
            Path(f"{out}-{page}-80.screen").write_text(terminal.tmux("capture-pane", "-peN"))
        terminal.press("q").expect("status 0")
        run("-b", "-n", 8 if incident in FAILURES else 3, "-t", "why,stuck,sched,faults,locks,blame,disk,net",
            "--no-commands", "--record", f"{out}.kt")
        if incident.__name__ in REPORTS:
            Path(f"{out}.txt").write_text(run("-i", f"{out}.kt", "--rows", 2, *REPORTS[incident.__name__]).stdout)
            Path(f"{out}.explain").write_text(run("--explain", next(iter(scene.pids.values()))).stdout)


if __name__ == "__main__":
    shell("hostname guest")
    for each in [each for each in INCIDENTS + FAILURES if each.__name__ in sys.argv or len(sys.argv) == 1]:
        Path("/scratch/shop").mkdir()
        show(each, Path("/scratch/shop"))
        shutil.rmtree("/scratch/shop")
