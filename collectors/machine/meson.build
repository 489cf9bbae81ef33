collectors_sources += files(
  'disks.cpp',
  'figures.cpp',
  'kernel_holders.cpp',
  'memory_budget.cpp',
  'memory_left.cpp',
  'memory_parts.cpp',
  'usable_swap.cpp',
)
