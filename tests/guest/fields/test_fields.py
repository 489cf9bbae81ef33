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
    *(f"tasks:task_struct.{field}" for field in "comm real_cred real_parent".split()),
    "*:pid.*", "*:upid.*", "*:cred.euid", "*:signal_struct.live", "*:signal_struct.nr_threads",
    "*:cgroup.kn", "*:cgroup.self", "*:cgroup_subsys_state.*", "*:kernfs_node.id", "*:kernfs_node.name",
    # What it is doing, and the counts that show whether it has moved on.
    *(f"*:task_struct.{field}" for field in "__state state cpu on_cpu nvcsw nivcsw min_flt maj_flt se".split()),
    "*:sched_entity.sum_exec_runtime",
    # Its descriptors, and what they are.
    "*:task_struct.files", "*:files_struct.fdt", "*:fdtable.*", "*:file.private_data",
    "*:socket.*", "*:sock.*", "*:sock_common.*",
    "stuck:file_lock*", "stuck:inode.i_ino",
    "stuck:file.f_inode", "stuck:inode.i_mode", "io:file.f_*", "io:path.dentry", "io:inode.i_ino", "io:inode.i_sb",
    "io:super_block.s_dev", "io:dentry.d_name", "io:qstr.name", "io:*sigaction.*",
]
# These objects still need most of what they read. One that does not load takes only its own figures with it, and says so.
ALL_OR_NOTHING = ["disk", "limits", "sockets", "closes", "resources"]


@pytest.mark.native_only
def test_each_object_loads_without_each_field_that_it_can_do_without():
    patterns = INDISPENSABLE + [f"{name}:*" for name in ALL_OR_NOTHING]
    output = subprocess.run([BUILD / "tests/guest/fields/without_fields", *patterns], check=True, text=True,
                            stdout=subprocess.PIPE)
    trials = [json.loads(line) for line in output.stdout.splitlines()]
    assert [trial["field"] for trial in trials if not trial["loads"]] == []
    tried = {trial["field"] for trial in trials}
    assert {"sched:as before Linux 5.19", "sched:task_struct.in_iowait", "faults:vm_area_struct.vm_file"} <= tried
    # Some kernels refuse function hooks.
    objects = {path.name.split(".")[0] for path in ROOT.glob("bpf/*/*.bpf.c")} - {"holds"}
    assert objects <= {field.split(":")[0] for field in tried}
