collectors_sources += files(
  'alternating_table.cpp',
  'bpf_object.cpp',
  'disk_probe.cpp',
  'disks.cpp',
  'fault_probe.cpp',
  'kernel.cpp',
  'kernel_btf.cpp',
  'limit_probe.cpp',
  'oom_findings.cpp',
  'privileges.cpp',
  'sched_probe.cpp',
  'stall_collector.cpp',
  'stalls.cpp',
  'thread_times.cpp',
  'thread_times_collector.cpp',
)
bpf_programs += ['disk', 'faults', 'limits', 'locks', 'reclaim', 'sched']
