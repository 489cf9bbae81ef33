"""Stages each runtime's scene, and saves its capture in /out. make-captures runs it in a guest."""
import os
import shutil
import subprocess
import sys
from pathlib import Path

from harness import BUILD, Program, words
from runtimes import HERE, Postgres

RUNTIMES = Path("/opt")


def capture(name, runtime, reading, tids):
    with open(f"/out/{name}.capture", "wb") as out:
        subprocess.run(words([BUILD / "tests/replay/runtimes/capture_runtime", runtime, reading, *tids]), stdout=out, check=True)


def capture_threads(name, runtime, *command):
    program = Program(command)
    program.next()
    subprocess.run(["sleep", "2"], check=True)
    capture(name, runtime, "first"
            if name in ("openjdk21", "python3.8", "python3.14") else "later", os.listdir(f"/proc/{program.pid}/task"))
    program.kill()


def capture_postgres(name):
    with Postgres(RUNTIMES / name / "bin") as server:
        server.session("begin; update t set n = 2")
        waiting = [server.session("update t set n = 3", waits=True) for _ in range(3)]
        server.session("select pg_advisory_lock_shared(1)")
        waiting += [server.session(f"select pg_advisory_lock{mode}(1)", waits=True) for mode in ("", "_shared")]
        capture(name, "PostgreSQL", "later", [client.backend for client in waiting])
        Path(f"/out/{name}.blockers").write_text("".join(
            f"{pid} {' '.join(map(str, sorted(others)))}\n" for pid, others in sorted(server.blockers().items())))


if __name__ == "__main__":
    scene = shutil.copy(HERE / "threads_scene.py", "/scratch")
    os.chdir("/scratch")
    for each in sys.argv[1:]:
        if each.startswith("postgresql"):
            capture_postgres(each)
        elif each.startswith("openjdk"):
            capture_threads(each, "Java", RUNTIMES / each / "bin/java", "-Xmx64m", "-XX:-UsePerfData", "-cp", "/out", "Locks",
                            "locks")
        else:
            capture_threads(each, "Python", RUNTIMES / each / "bin/python3", scene, "locks")
