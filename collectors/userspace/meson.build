collectors_sources += files(
  'channel.cpp',
  'commands.cpp',
  'confinement.cpp',
  'helper_main.cpp',
  'helpers.cpp',
  'memory_errand.cpp',
  'memory_reads.cpp',
  'target_memory.cpp',
  'user_space.cpp',
)
