import re

import pytest

from harness import ROOT

# The table in docs/architecture.md: each folder's own includes, and the libraries beyond C++'s and the system's.
ALLOWED = {
    "bpf": ({"bpf"}, {"libbpf"}),
    "model": ({"model"}, {"fmt"}),
    "collectors": ({"collectors", "model", "bpf"}, {"fmt", "libbpf", "trace", "compression"}),
    "tui": ({"tui", "model"}, {"fmt", "ncurses"}),
}
LIBRARIES = {"fmt": "fmt/", "libbpf": "bpf/", "trace": "(event-parse|trace)", "compression": "(zstd|zlib)",
             "ncurses": "n?curses", "cli11": "CLI/", "json": "nlohmann/"}


@pytest.mark.parametrize("folder", ALLOWED)
def test_a_folder_includes_only_what_it_may(folder):
    text = "".join(path.read_text() for path in (ROOT / folder).rglob("*.[ch]*"))
    folders = set(re.findall(r'#include "([^/"]+)', text))
    libraries = {name for name, header in LIBRARIES.items() if re.search(f"#include <{header}", text)}
    assert (folders, libraries) == ALLOWED[folder]
