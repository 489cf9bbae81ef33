collectors_sources += files(
  'collector.cpp',
  'sentences.cpp',
  'tab.cpp',
)
