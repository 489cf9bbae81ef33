collectors_sources += files(
  'counter_growth.cpp',
  'disk_probe.cpp',
  'earlier_writes.cpp',
  'fault_probe.cpp',
  'limit_probe.cpp',
  'lock_probe.cpp',
  'oom_events.cpp',
  'reclaim_probe.cpp',
  'stall_collector.cpp',
  'stalls.cpp',
  'thread_times_collector.cpp',
)
bpf_programs += ['disk/disk', 'faults/faults', 'tasks/limits', 'locks/locks', 'sched/reclaim']
