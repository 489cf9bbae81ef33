collectors_sources += files(
  'collector.cpp',
  'connection_watch.cpp',
  'facts.cpp',
  'listener_watch.cpp',
  'setbacks.cpp',
  'suspects.cpp',
  'tab.cpp',
)
