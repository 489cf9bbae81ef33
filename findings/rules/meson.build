findings_sources += files(
  'hangs.cpp',
  'oom_kills.cpp',
  'stalls.cpp',
  'victims.cpp',
)
