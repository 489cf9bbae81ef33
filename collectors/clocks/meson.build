collectors_sources += files(
  'sched_hooks.cpp',
  'sched_probe.cpp',
  'thread_times.cpp',
)
bpf_programs += ['sched/sched']
