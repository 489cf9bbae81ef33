collectors_sources += files(
  'collector.cpp',
  'connection_watch.cpp',
  'facts.cpp',
  'gap_watch.cpp',
  'listener_watch.cpp',
  'setbacks.cpp',
  'suspects.cpp',
  'tab.cpp',
)
