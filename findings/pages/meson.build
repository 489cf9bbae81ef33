findings_sources += files(
  'chains.cpp',
  'connections.cpp',
  'culprits.cpp',
  'growth.cpp',
  'requests.cpp',
  'threads.cpp',
  'time_budget.cpp',
)
