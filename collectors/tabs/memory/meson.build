collectors_sources += files(
  'collector.cpp',
  'events.cpp',
  'ledger.cpp',
  'module_areas.cpp',
  'page_moves.cpp',
  'page_owners.cpp',
  'parts_collector.cpp',
  'sites.cpp',
  'tab.cpp',
)
