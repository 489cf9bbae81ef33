findings_sources += files(
  'chains.cpp',
  'culprits.cpp',
  'growth.cpp',
  'requests.cpp',
  'threads.cpp',
  'time_budget.cpp',
)
