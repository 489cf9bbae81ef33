collectors_sources += files(
  'collector.cpp',
  'tab.cpp',
)
