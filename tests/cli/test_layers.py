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
