collectors_sources += files(
  'collector.cpp',
  'ledger.cpp',
  'module_areas.cpp',
  'tab.cpp',
)
