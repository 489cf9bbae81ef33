import graphlib
import re

import pytest

from harness import ROOT

# The table in docs/architecture.md: each folder's own includes, and the libraries beyond C++'s and the system's.
ALLOWED = {
    "base": ({"base"}, {"fmt", "compression"}),
    "bpf": ({"bpf"}, {"libbpf"}),
    "model": ({"model", "base"}, {"fmt"}),
    "findings": ({"findings", "model", "base"}, {"fmt"}),
    "recording": ({"recording", "model", "base"}, {"fmt", "compression"}),
    "collectors": ({"collectors", "recording", "model", "base", "bpf"}, {"fmt", "libbpf", "trace"}),
    "engine": ({"engine", "recording", "model", "base"}, {"fmt"}),
    "writers": ({"writers", "findings", "model", "base"}, {"fmt", "json"}),
    "tui": ({"tui", "findings", "model", "base"}, {"fmt", "ncurses"}),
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


def includes_between(layer_of):
    """For each layer, the others that it includes."""
    found = {}
    for path in (path for top in (*ALLOWED, "cli") for path in (ROOT / top).rglob("*.[ch]*")):
        own = layer_of(path.relative_to(ROOT).as_posix())
        names = re.findall(r'#include "([^"]+)"', path.read_text())
        found.setdefault(own, set()).update({layer_of(name) for name in names if (ROOT / name).exists()} - {own})
    return found


def folder_of(name):
    """The files at the top of collectors/ each stand for themselves, and a folder's subfolders for it, except tabs."""
    parts = name.split("/")
    return "/".join(parts[:3 if name.startswith("collectors/tabs/") else 2 if parts[0] in ("bpf", "collectors") else 1])


@pytest.mark.parametrize("layer_of", [folder_of, str], ids=["folders", "files"])
def test_no_includes_run_in_a_cycle(layer_of):
    graph = includes_between(layer_of)
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) > 30


def test_only_tabs_include_the_probes_and_no_collector_includes_a_tab():
    for folder, included in includes_between(folder_of).items():
        if folder.startswith("collectors/") and not folder.startswith(("collectors/registry", "collectors/import")):
            assert not [each for each in included if each.startswith("collectors/tabs/")], folder
            assert folder.startswith("collectors/tabs/") or "collectors/probes" not in included, folder


def test_the_parts_of_the_helper_include_only_those_below_them():
    order = ["process", "helper", "symbols", "runtimes"]
    for index, part in enumerate(order):
        assert set(re.findall(r'#include "collectors/userspace/(\w+)/',
                              sources(f"collectors/userspace/{part}"))) <= set(order[:index + 1])


@pytest.mark.parametrize("folder", ["model", "engine", "tui", "writers"])
def test_a_general_folder_names_no_tab_and_none_of_their_columns(folder):
    manual = (ROOT / "man/kerntop.8").read_text()
    columns = set(re.findall(r"^\\&(?:[A-Z][A-Z0-9]*|level)\t(\w+)\tT", manual, re.MULTILINE))
    # These are also fields of labels or of the machine, things that run out, or words on the screen.
    shared = {"device", "type", "stack", "system_ns", "culprit", "victims", "direction", "endpoint", "threads"}
    # The tables of waits and culprits have causes that tabs are named for.
    code = re.sub("//.*|(kCauseNames|kCulprits)\\{[^;]*", "", sources(folder))
    assert len(columns) > 50 and set(re.findall(r'"(\w+)"', code)) & (columns | set(TABS)) <= shared
