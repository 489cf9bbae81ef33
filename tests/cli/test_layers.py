import re

import pytest

from harness import ROOT

# The table in docs/architecture.md: each folder's own includes, and the libraries beyond C++'s and the system's.
ALLOWED = {
    "base": ({"base"}, {"fmt", "compression"}),
    "bpf": ({"bpf"}, {"libbpf"}),
    "model": ({"model", "base"}, {"fmt"}),
    "recording": ({"recording", "model", "base"}, {"fmt", "compression"}),
    "collectors": ({"collectors", "recording", "model", "base", "bpf"}, {"fmt", "libbpf", "trace"}),
    "engine": ({"engine", "recording", "model", "base"}, {"fmt"}),
    "writers": ({"writers", "model", "base"}, {"fmt", "json"}),
    "tui": ({"tui", "model", "base"}, {"fmt", "ncurses"}),
}
LIBRARIES = {"fmt": "fmt/", "libbpf": "bpf/", "trace": "(event-parse|trace)", "compression": "(zstd|zlib)",
             "ncurses": "n?curses", "cli11": "CLI/", "json": "nlohmann/"}


@pytest.mark.parametrize("folder", ALLOWED)
def test_a_folder_includes_only_what_it_may(folder):
    text = "".join(path.read_text() for path in (ROOT / folder).rglob("*.[ch]*"))
    folders = set(re.findall(r'#include "([^/"]+)', text))
    libraries = {name for name, header in LIBRARIES.items() if re.search(f"#include <{header}", text)}
    assert folders <= ALLOWED[folder][0] and libraries <= ALLOWED[folder][1]


TABS = sorted(folder.name for folder in (ROOT / "collectors/tabs").iterdir())


def sources(folder):
    return "".join(path.read_text() for path in (ROOT / folder).rglob("*.?pp"))


@pytest.mark.parametrize("folder", [f"tabs/{tab}" for tab in TABS]
                         + ["probes", "stacks", "tasks", "tracefs", "userspace", "waits"])
def test_no_collector_includes_another_tab(folder):
    assert set(re.findall(r'#include "collectors/(tabs/\w+)', sources(f"collectors/{folder}"))) <= {folder}


@pytest.mark.parametrize("folder", ["model", "engine", "tui", "writers"])
def test_a_general_folder_names_no_tab_and_none_of_their_columns(folder):
    manual = (ROOT / "man/kerntop.8").read_text()
    columns = set(re.findall(r"^\\&(?:[A-Z][A-Z0-9]*|level)\t(\w+)\tT", manual, re.MULTILINE))
    # These are also fields of labels or of the machine, or words on the screen.
    shared = {"device", "type", "stack", "system_ns"}
    code = re.sub("//.*", "", sources(folder))
    assert len(columns) > 50 and set(re.findall(r'"(\w+)"', code)) & (columns | set(TABS)) <= shared
