collectors_sources += files(
  'collector.cpp',
  'disk_counters.cpp',
  'tab.cpp',
)
