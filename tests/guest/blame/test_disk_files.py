"""The files that block requests are for. Unlike the rest of the disk tab's tests, these need no disks of their own."""
import os

import pytest

from harness import MIB, eventually, frames_of, lost, rows, total


@pytest.mark.short
def test_a_write_from_the_middle_of_a_large_folio_is_its_files(tmp_path, needs):
    needs(os.major(tmp_path.stat().st_dev) != 0, "a plain disk under the temporary folder")
    path, pieces = tmp_path / "table", 20
    write = f"dd if=/dev/zero of={path} count=1 status=none conv=notrunc,fdatasync"
    script = f"{write} bs=4M; for piece in $(seq {pieces}); do {write} bs=4k seek=$((piece * 7)); done"

    def whole_run():
        """The kernel skips a hook that would interrupt itself, as it may while others use the disk too."""
        path.unlink(missing_ok=True)
        frames = frames_of("-t", "disk", "--cumulative", "-g", "file", "--", "sh", "-ec", script)
        return not lost(frames, "disk") and frames
    frames = eventually(whole_run)
    assert total(rows(frames[-1:], "disk", name=str(path)), "bytes") >= 4 * MIB + pieces * 4096
