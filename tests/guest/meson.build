guest_programs = [kerntop]
guest_programs += executable(
  'workload',
  'lock_workloads.cpp',
  'workload.cpp',
  include_directories: root,
  dependencies: [fmt, threads],
)
executable('refuse', 'refuse.cpp', include_directories: root, dependencies: fmt)
subdir('waits')
subdir('network')
subdir('blame')
subdir('net')
subdir('fields')
subdir('userspace')
subdir('resources')
alias_target('guest_programs', guest_programs)
