"""A kernel that lacks a field which only refines an answer still loads the programs that read it."""
import json
import subprocess

import pytest

from harness import BUILD, ROOT

# What an object cannot do without, as OBJECT:STRUCTURE.FIELD. Any other field that a program reads must be optional.
INDISPENSABLE = [
    # The kernel's own interface to programs, and the registers.
    "*:bpf_*", "*:pt_regs.*", "*:thread_info.*", "*:task_struct.thread_info", "*:task_struct.stack",
    # Who a task is, and whether the filter admits it.
    *(f"*:task_struct.{field}" for field in
      "pid tgid start_time group_leader flags mm signal exit_state thread_pid cgroups".split()),
    "tasks:task_struct.real_cred", "tasks:task_struct.comm", "tasks:task_struct.real_parent",
    "resources:task_struct.comm", "resources:task_struct.real_parent", "disk:task_struct.comm",
    "*:pid.*", "*:upid.*", "*:cred.euid", "*:signal_struct.live", "*:signal_struct.nr_threads",
    "*:cgroup.kn", "*:cgroup.self", "*:cgroup_subsys_state.*", "*:kernfs_node.id", "*:kernfs_node.name",
    # What it is doing, and the counts that show whether it has moved on.
    *(f"*:task_struct.{field}" for field in "__state state cpu on_cpu nvcsw nivcsw min_flt maj_flt se".split()),
    "*:sched_entity.sum_exec_runtime",
    # Its descriptors, and what they are.
    "*:task_struct.files", "*:files_struct.fdt", "*:fdtable.*", "*:file.private_data",
    "*:socket.*", "*:sock.*", "*:sock_common.*",
    "stuck:file.f_inode", "stuck:inode.i_mode", "io:file.f_*", "io:path.dentry", "io:inode.i_ino", "io:inode.i_sb",
    "io:super_block.s_dev", "io:dentry.d_name", "io:qstr.name", "io:*sigaction.*",
    # A block request, its device, and whether another device is built on that, without which it would count twice.
    *(f"disk:bio.bi_{field}" for field in "bdev iter next opf private status".split()),
    "disk:bvec_iter.*", "disk:request.*", "disk:gendisk.*", "disk:block_device.bd_d*", "disk:block_device.bd_holder_dir",
    "disk:kobject.sd", "disk:kernfs_*", "disk:rb_root.*", "disk:task_struct.bio_list",
    # Which file is a socket, and the figures by which a connection is judged.
    "sockets:file.f_inode", "sockets:inode.i_ino", "sockets:socket_alloc.*", "*:inet_sock.inet_sport",
    *(f"*:inet_connection_sock.icsk_{field}" for field in "ack ca_state pending retransmits".split()),
    *(f"*:tcp_sock.{field}" for field in "bytes_acked bytes_received *_seq data_segs_out delivered lsndtime mss_cache "
                                         "packets_out rcv_* snd_* srtt_us total_retrans".split()),
]


@pytest.mark.native_only
def test_each_object_loads_without_each_field_that_it_can_do_without():
    output = subprocess.run([BUILD / "tests/guest/fields/without_fields", *INDISPENSABLE], check=True, text=True,
                            stdout=subprocess.PIPE)
    trials = [json.loads(line) for line in output.stdout.splitlines()]
    assert [trial["field"] for trial in trials if not trial["loads"]] == []
    tried = {trial["field"] for trial in trials}
    assert {"sched:as before Linux 5.19", "sched:task_struct.in_iowait", "faults:vm_area_struct.vm_file"} <= tried
    gaps = {trial["field"]: trial["has_gap"] for trial in trials}
    assert all(gaps[field] for field in ["disk:address_space.host", "limits:mm_struct.rss_stat", "sockets:epitem.ep",
                                         "resources:signal_struct.rlim"])
    assert not any(has_gap for field, has_gap in gaps.items() if field.endswith("as before Linux 5.19"))
    # Some kernels refuse function hooks.
    objects = {path.name.split(".")[0] for path in ROOT.glob("bpf/*/*.bpf.c")} - {"holds"}
    assert objects <= {field.split(":")[0] for field in tried}
