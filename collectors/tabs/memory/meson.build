collectors_sources += files(
  'collector.cpp',
  'events.cpp',
  'ledger.cpp',
  'module_areas.cpp',
  'page_moves.cpp',
  'tab.cpp',
)
