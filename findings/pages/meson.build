findings_sources += files(
  'chains.cpp',
  'culprits.cpp',
  'requests.cpp',
  'threads.cpp',
  'time_budget.cpp',
)
