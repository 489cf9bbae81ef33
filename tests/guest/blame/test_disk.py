import json
import os
from pathlib import Path

import pytest

from harness import MIB, eventually, rows, shell, total
from scenes import Scene, flatten

pytestmark = pytest.mark.guest_only


def disk_counts(name):
    counts = list(map(int, Path(f"/sys/class/block/{name}/stat").read_text().split()))
    return counts[0] + counts[4], (counts[2] + counts[6]) * 512


@pytest.fixture(scope="module")
def requests(tmp_path_factory):
    with Scene(tmp_path_factory.mktemp("requests")) as scene:
        os.chdir(scene.folder)
        scene.change("modprobe -a dm-delay loop && truncate -s 16M image && losetup /dev/loop7 image", "losetup -d /dev/loop7")
        scene.change("dmsetup create --noudevsync stacked --table '0 65536 delay /dev/vdb 0 300 /dev/vdb 0 0'",
                     "dmsetup remove --noudevsync stacked; mkswap -q /dev/vdb")
        shell("sync")
        kerntop = scene.watch("-t", "disk", "--cumulative", "-d", 0.3, "-g", "device,process,operation,file")
        before = {name: disk_counts(name) for name in ("vda", "vdc")}
        shell("cp /usr/bin/dd scribe && ./scribe if=/dev/zero of=notes bs=1M count=12 status=none")
        fio = "fio --name=probe --thread --direct=1 --rw=randread --bs=8k --size=16M --output-format=json"
        # Beside the delay of dm-0, the time that fio itself takes under emulation is small.
        scene.fio = json.loads(shell(f"{fio} --filename=/dev/dm-0 --number_ios=16 --iodepth=4 --ioengine=libaio"))
        shell(f"{fio} --filename=/dev/vdc --number_ios=400 --iodepth=16 --ioengine=io_uring")
        shell("""for device in dm-0 loop7; do dd if=/dev/zero of=/dev/$device bs=64k count=20 oflag=direct status=none; done
                 dd if=/dev/vdc of=/dev/null bs=8M count=2 iflag=direct status=none; sync""")
        scene.expected = {name: [now - then for now, then in zip(disk_counts(name), before[name])] for name in before}
        kerntop.catch_up()
        kerntop.next()
        scene.frames = kerntop.stop()[-1:]
    return scene


def requests_of(scene, **names):
    return [each["leaf"] for each in flatten(rows(scene.frames, "disk"))
            if all(each.get(level, {}).get("name") == name for level, name in names.items())]


def test_disk_agrees_with_diskstats_and_with_fio(requests):
    found = requests_of(requests, device="vdc")
    assert [total(found, "requests"), total(found, "bytes")] == pytest.approx(requests.expected["vdc"], rel=0.01)
    assert total(requests_of(requests, process="fio", device="vdc"), "requests") == 400
    fio, = requests_of(requests, process="fio", device="dm-0")
    reported = requests.fio["jobs"][0]["read"]
    assert fio["bytes"] == reported["io_bytes"] and fio["in_flight"] == fio["errors"] == 0
    assert fio["wait_ns"] / fio["requests"] == pytest.approx(reported["lat_ns"]["mean"], rel=0.1)
    assert 0 < fio["p50_ns"] <= fio["p99_ns"] <= fio["max_wait_ns"]


def test_a_writer_that_has_exited_gets_its_bytes_when_another_syncs(requests):
    found = requests_of(requests, process="scribe", operation="write", file=str(requests.folder / "notes"))
    assert total(found, "bytes") == 12 * MIB


def test_a_request_counts_once_on_the_device_that_it_was_sent_to(requests):
    for device in ("dm-0", "loop7"):
        found = requests_of(requests, device=device, process="dd", operation="write")
        assert (total(found, "requests"), total(found, "bytes")) == (20, 20 * 65536)
    assert not requests_of(requests, device="vdb") and not requests_of(requests, file=str(requests.folder / "image"))
    beside_the_loop = requests.expected["vda"][1] - 20 * 65536
    assert total(requests_of(requests, device="vda"), "bytes") == pytest.approx(beside_the_loop, rel=0.01)


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    with Scene(tmp_path_factory.mktemp("paths")) as scene:
        os.chdir(scene.folder)
        target = "nvmet/subsystems/test"
        shell("modprobe -a dm-multipath dm-round-robin nvmet-tcp nvme-tcp")
        scene.change("mkdir config && mount -t configfs none config", f"umount {scene.folder}/config")
        scene.change(f"""truncate -s 64M namespace && cd config && mkdir {target} {target}/namespaces/1 nvmet/ports/1 &&
                         echo 1 >{target}/attr_allow_any_host &&
                         printf {scene.folder}/namespace >{target}/namespaces/1/device_path &&
                         echo 1 >{target}/namespaces/1/enable && echo tcp >nvmet/ports/1/addr_trtype &&
                         echo ipv4 >nvmet/ports/1/addr_adrfam && echo 127.0.0.1 >nvmet/ports/1/addr_traddr &&
                         echo 4420 >nvmet/ports/1/addr_trsvcid &&
                         ln -s $PWD/{target} nvmet/ports/1/subsystems/test &&
                         echo transport=tcp,traddr=127.0.0.1,trsvcid=4420,nqn=test >/dev/nvme-fabrics""",
                     f"""echo 1 >/sys/class/nvme/nvme0/delete_controller && cd {scene.folder}/config &&
                         rm nvmet/ports/1/subsystems/test && rmdir nvmet/ports/1 {target}/namespaces/1 {target}""")
        eventually(Path("/dev/nvme0n1").exists)
        scene.multipath = scene.volume("paths", f"multipath 0 0 1 1 round-robin 0 1 1 /dev/{scene.loop_device(6)} 1")
        depth = Path("/sys/block/vdc/queue/nr_requests")
        scene.change(f"echo 16 >{depth}", f"echo {int(depth.read_text())} >{depth}")
        kerntop = scene.watch("-t", "disk", "--cumulative", "-d", 0.3, "-g", "device,process,operation")
        shell(f"""for device in /dev/nvme0n1 {scene.multipath}; do
                    dd if=/dev/zero of=$device bs=1M count=16 conv=fsync status=none; done
                  fio --name=scan --filename=/dev/vdc --readonly --rw=randread --direct=1 --ioengine=io_uring --iodepth=64 \\
                    --thread --number_ios=400""")
        kerntop.catch_up()
        kerntop.next()
        scene.frames = kerntop.stop()[-1:]
    return scene


@pytest.mark.sweep
def test_merged_and_cloned_requests_count_whole_and_once(paths):
    for device in ("nvme0n1", Path(paths.multipath).name):
        assert total(requests_of(paths, device=device, operation="write"), "bytes") == 16 * MIB
    assert [row["alias"] for row in rows(paths.frames, "disk") if "alias" in row] == ["vg0/paths"]


@pytest.mark.sweep
def test_requests_that_io_uring_sends_again_are_no_errors(paths):
    found = requests_of(paths, device="vdc")
    assert (total(found, "bytes"), total(found, "errors")) == (400 * 4096, 0)
