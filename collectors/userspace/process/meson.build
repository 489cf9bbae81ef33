collectors_sources += files(
  'capture.cpp',
  'live_memory.cpp',
  'live_process.cpp',
  'mappings.cpp',
  'memory.cpp',
  'proc_files.cpp',
  'process.cpp',
  'registers.cpp',
)
