collectors_sources += files(
  'calls.cpp',
  'collector.cpp',
  'profiler.cpp',
  'tab.cpp',
  'targets.cpp',
)
