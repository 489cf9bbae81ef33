workload = executable(
  'workload',
  'lock_workloads.cpp',
  'workload.cpp',
  include_directories: root,
  dependencies: [fmt, threads],
)
subdir('waits')
subdir('blame')
subdir('userspace')
subdir('tracing')
