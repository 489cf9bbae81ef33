findings_sources += files(
  'hangs.cpp',
  'network.cpp',
  'oom_kills.cpp',
  'runtimes.cpp',
  'stalls.cpp',
  'victims.cpp',
)
