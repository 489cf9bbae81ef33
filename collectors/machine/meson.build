collectors_sources += files(
  'figures.cpp',
  'memory_budget.cpp',
  'memory_left.cpp',
  'usable_swap.cpp',
)
