"""A real terminal for the TUI: a tmux server of its own, running a shell."""
import shlex
import subprocess
import time

from harness import KERNTOP, PATIENCE, words


class Terminal:
    def __init__(self, socket, width=80, height=24):
        self.socket = str(socket)
        self.tmux("-f", "/dev/null", "new-session", "-d", "-x", width, "-y", height,
                  "env -u NO_COLOR -u LC_ALL LANG=C.UTF-8 TZ=UTC PS1='ready> ' HISTFILE= "
                  f"XDG_CONFIG_HOME={self.socket}-config bash --norc")
        self.tmux("set", "status", "off", ";", "set", "-s", "escape-time", "0")
        self.resize(width, height)
        self.expect("ready>")

    def tmux(self, *arguments):
        return subprocess.run(words(["tmux", "-u", "-S", self.socket, *arguments]), check=True,
                              stdout=subprocess.PIPE, text=True).stdout

    def start(self, *arguments, prefix=()):
        self.type(shlex.join(words([*prefix, KERNTOP, *arguments])) + '; echo "status $?"\n')
        self.expect("? Help")
        return self

    def type(self, text):
        self.tmux("send-keys", "-l", text)

    def press(self, *keys):
        for key in keys:
            self.tmux("send-keys", "--", key)
            if key == "Escape":
                time.sleep(0.2)
        return self

    def click(self, column, row):
        """Presses and releases the first button, in the encoding that the program has asked for."""
        if self.property("mouse_sgr_flag") == "1":
            report = f"\x1b[<0;{column + 1};{row + 1}M\x1b[<0;{column + 1};{row + 1}m".encode()
        else:
            report = b"".join(b"\x1b[M" + bytes([32 + button, 33 + column, 33 + row]) for button in (0, 3))
        self.tmux("send-keys", "-H", *report.hex(" ").split())

    def resize(self, width, height):
        self.tmux("resize-window", "-x", width, "-y", height)

    def screen(self, styled=False):
        return self.tmux("capture-pane", "-p", *(["-e"] if styled else []))

    def property(self, name):
        return self.tmux("display", "-p", "#{" + name + "}").strip()

    def wait_for(self, check, styled=False, patience=PATIENCE):
        deadline = time.monotonic() + patience
        while not check(screen := self.screen(styled)):
            assert time.monotonic() < deadline, screen
            time.sleep(0.03)
        return screen

    def expect(self, *texts):
        """Waits for all the texts. A sentence may be wrapped, between words or inside one."""
        return self.wait_for(lambda screen: all(text in screen or text in " ".join(screen.split())
                                                or text in screen.replace("\n", "") for text in texts))

    def expect_gone(self, text):
        return self.wait_for(lambda screen: text not in screen)

    def kerntop_pid(self):
        shell = self.property("pane_pid")
        return int(subprocess.run(["pgrep", "-P", shell], stdout=subprocess.PIPE, check=True).stdout)

    def close(self):
        subprocess.run(["tmux", "-S", self.socket, "kill-server"], stderr=subprocess.DEVNULL)
