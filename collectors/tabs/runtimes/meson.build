collectors_sources += files(
  'tab.cpp',
)
