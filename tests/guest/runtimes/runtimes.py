"""The runtimes that the tests run: Debian's and, in a release, those under KERNTOP_RUNTIMES too."""
import contextlib
import glob
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import descendants, eventually, rows

HERE = Path(__file__).parent
IN_A_CONTAINER = ["unshare", "--pid", "--mount-proc", "--kill-child"]


def versions(debian, others):
    """A parameter for each program: Debian's, and the others that a release's tests install."""
    folder = os.environ.get("KERNTOP_RUNTIMES")
    more = sorted(glob.glob(f"{folder}/{others}")) if folder else []
    return [pytest.param(max(glob.glob(debian), default=debian), id="debian")] + [
        pytest.param(each, id=Path(each).relative_to(folder).parts[0]) for each in more]


POSTGRES = versions("/usr/lib/postgresql/*/bin", "postgresql*/bin")
JAVA = versions("/usr/lib/jvm/default-java/bin", "openjdk*/bin")
PYTHON = versions("/usr/bin/python3", "python*/bin/python3")


def children_of(pid):
    return [int(each) for each in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def own_id(tid):
    """The id that a thread has in its own pid namespace."""
    return int(next(line for line in Path(f"/proc/{tid}/status").read_text().splitlines()
                    if line.startswith("NSpid")).split()[-1])


def waiters(frame):
    """Each stuck thread's row, with its owner's and its lock's, by its tid."""
    return {thread["tid"]: {**thread, "owner": owner, "lock": lock}
            for owner in rows([frame], "stuck") for lock in owner["children"] for thread in descendants([lock], "thread")}


class Postgres(contextlib.ExitStack):
    """A server of its own, on a socket in its own folder, with a table `t` of one row."""

    def __init__(self, programs, prefix=()):
        super().__init__()
        self.programs = Path(programs)
        self.folder = Path(tempfile.mkdtemp())
        self.callback(shutil.rmtree, self.folder)
        shutil.chown(self.folder, "postgres")
        as_postgres = ["setpriv", "--reuid=postgres", "--regid=postgres", "--clear-groups", "--pdeathsig=KILL"]
        subprocess.run([*as_postgres, self.programs / "initdb", "--no-sync", "-A", "trust", "-D", self.folder / "data"],
                       check=True, capture_output=True, cwd=self.folder)
        server = self._start([*prefix, *as_postgres, self.programs / "postgres", "-D", self.folder / "data", "-k", self.folder,
                              "-h", "", "-N", "300", "-c", "fsync=off"])
        eventually(lambda: subprocess.run([*self._psql(), "-c", "create table t as select 1 as n"],
                                          capture_output=True).returncode == 0)
        self.pid = children_of(server.pid)[0] if prefix else server.pid
        self.callback(server.wait)
        self.callback(os.kill, self.pid, 3)

    def _start(self, command):
        process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True,
                                   cwd=self.folder)
        self.callback(process.wait)
        self.callback(process.kill)
        return process

    def _psql(self):
        return [self.programs / "psql", "-XqAt", "-h", self.folder, "-U", "postgres"]

    def query(self, text):
        return subprocess.run([*self._psql(), "-c", text], check=True, capture_output=True, text=True).stdout.split()

    def outer(self, inner):
        """The pid of the process that the server knows by that id."""
        for pid in children_of(self.pid):
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                if own_id(pid) == inner:
                    return pid

    def session(self, text, waits=False):
        """Runs it, and stays connected. Returns the client, with its backend's pid as `backend`."""
        client = self._start([*self._psql(), "-d", "application_name=kept"])
        client.stdin.write(f"select pg_backend_pid();\n{text};\nselect 'done';\n")
        client.stdin.flush()
        inner = int(client.stdout.readline())
        client.backend = self.outer(inner)
        if waits:
            eventually(lambda: self.query(f"select 1 from pg_locks where pid = {inner} and not granted"))
        while not waits and client.stdout.readline() != "done\n":
            pass
        return client

    def blockers(self):
        """What pg_blocking_pids says, by the ids that the server has for its backends."""
        pairs = self.query("select pid, array_to_string(pg_blocking_pids(pid), ',') "
                           "from pg_stat_activity where wait_event_type = 'Lock'")
        return {int(pid): {int(each) for each in others.split(",") if each}
                for pid, others in (pair.split("|") for pair in pairs)}
