"""Where kerntop cannot see everything, a deadlock gets no all-clear."""
import json
import subprocess

import pytest

import harness
from harness import BUILD, NOBODY, PATIENCE, inside, words

pytestmark = [pytest.mark.guest_only, pytest.mark.sweep]

CROWDED = inside("/sys/fs/cgroup/crowded")


@pytest.mark.parametrize("prefix, cause", [
    (["unshare", "--pid", "--fork", "--mount-proc"], "pid namespace"),
    ([*NOBODY, "--inh-caps=+bpf,+perfmon", "--ambient-caps=+bpf,+perfmon"], "CAP_"),
    (CROWDED, "pids.max"),
    (["prlimit", "--nofile=100:100"], "ulimit -n"),
])
def test_the_deadlock_is_found_or_the_reason_is_told(prefix, cause, programs, cgroups, undo, unprivileged, tmp_path):
    undo("echo +pids >/sys/fs/cgroup/cgroup.subtree_control", "")
    cgroups("crowded", pids_max=10)
    programs(BUILD / "tests/guest/waits/hang", "mutex_deadlock", tmp_path / "hung").go().next()
    command = words([*prefix, harness.KERNTOP, "--json", "-n", 3])
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE * 2)
    frames = [json.loads(line) for line in done.stdout.splitlines()]
    if not frames:
        assert done.returncode == 1 and cause in done.stderr
        return
    told = [(frame["headline"], frame["blind"]) for frame in frames]
    assert not any(headline.startswith("Nothing is stalled") for headline, _ in told), told
    assert "deadlock" in [finding["kind"] for finding in frames[-1]["findings"]] or cause in str(told[-1]), told
