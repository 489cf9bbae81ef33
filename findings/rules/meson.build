findings_sources += files(
  'busy_processes.cpp',
  'crashes.cpp',
  'exhaustion.cpp',
  'hangs.cpp',
  'memory_takers.cpp',
  'network.cpp',
  'oom_kills.cpp',
  'past_troubles.cpp',
  'runtimes.cpp',
  'stalls.cpp',
  'victims.cpp',
)
