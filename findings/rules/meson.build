findings_sources += files(
  'hangs.cpp',
  'network.cpp',
  'oom_kills.cpp',
  'stalls.cpp',
  'victims.cpp',
)
