collectors_sources += files(
  'calls.cpp',
  'collector.cpp',
  'profiler.cpp',
  'sentences.cpp',
  'tab.cpp',
  'targets.cpp',
)
