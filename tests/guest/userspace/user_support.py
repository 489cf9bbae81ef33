"""What the tests of user stacks and of --explain share."""
import contextlib
import shutil
import tempfile
from pathlib import Path

from harness import BUILD, Program, descendants, eventually, rows, run, shell

USER_WORKLOAD = BUILD / "tests" / "guest" / "userspace" / "user_workload"


class Stage(contextlib.ExitStack):
    """A folder that any user can reach, and workloads that last until it is closed."""

    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.folder.chmod(0o755)
        self.callback(shutil.rmtree, self.folder)

    def start(self, *command):
        program = Program(command)
        self.callback(program.kill)
        program.next()
        return program


def explain(pid, *arguments, prefix=()):
    """The page, on one line. Under emulation, names and stacks may take longer than the page allows them."""
    def page():
        text = " ".join(run("--explain", pid, "-p", pid, "-d", 1, *arguments, prefix=prefix).stdout.split())
        return not any(excuse in text for excuse in ("not been read yet", "in time", "costs too much")) and text
    return eventually(page)


def children(pid):
    found = []
    for thread in Path(f"/proc/{pid}/task").glob("*"):
        with contextlib.suppress(OSError):
            found += map(int, (thread / "children").read_text().split())
    return found


def family(pid):
    """All the descendants of a process."""
    return [each for child in children(pid) for each in [child, *family(child)]]


def status(pid):
    """The lines of /proc/PID/status as lists of words. Empty once the process is dead."""
    with contextlib.suppress(OSError):
        lines = Path(f"/proc/{pid}/status").read_text().splitlines()
        fields = {name: value.split() for name, value in (line.split(":", 1) for line in lines)}
        return fields if fields["State"][0] != "Z" else {}
    return {}


def clerk_frames(frame, pid):
    clerks = [row for row in descendants(rows([frame], "stuck", pid=pid), "thread") if row["name"] == "clerk"]
    return clerks[0].get("user_frames") if clerks else None


def owner_frames(frame, pid):
    owners = descendants(rows([frame], "stuck", pid=pid), "owner")
    return owners[0].get("user_frames") if owners else None


def split_program(folder):
    """Makes a stripped program whose debug link names app.debug, and that file."""
    folder.mkdir()
    shell(f"cd {folder}; objcopy --only-keep-debug {USER_WORKLOAD} app.debug;"
          f"objcopy --strip-all --add-gnu-debuglink=app.debug {USER_WORKLOAD} app")
    return folder
