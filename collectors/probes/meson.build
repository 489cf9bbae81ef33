collectors_sources += files(
  'alternating_table.cpp',
  'bpf_object.cpp',
  'fault_probe.cpp',
  'kernel.cpp',
  'kernel_btf.cpp',
  'privileges.cpp',
  'sched_probe.cpp',
  'thread_times.cpp',
  'thread_times_collector.cpp',
)
bpf_programs += ['faults', 'locks', 'reclaim', 'sched']
