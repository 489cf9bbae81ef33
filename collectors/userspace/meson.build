collectors_sources += files(
  'commands.cpp',
  'memory_reads.cpp',
  'thread_probe.cpp',
  'user_space.cpp',
  'user_stacks.cpp',
)
bpf_programs += ['waits/user_threads']
subdir('runtimes/go')
