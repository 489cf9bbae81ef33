collectors_sources += files(
  'chains.cpp',
  'flow_watch.cpp',
  'kernel_memory.cpp',
  'lookups.cpp',
  'mechanism.cpp',
  'member_table.cpp',
  'paths.cpp',
  'sleeper.cpp',
  'thread_tracker.cpp',
  'wait_finder.cpp',
  'wait_graph.cpp',
  'wait_probe.cpp',
  'wait_programs.cpp',
)
bpf_programs += ['waits/stuck']
