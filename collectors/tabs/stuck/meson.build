collectors_sources += files(
  'collector.cpp',
  'go_rows.cpp',
  'tab.cpp',
)
