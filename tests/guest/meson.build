guest_programs = [kerntop]
guest_programs += executable(
  'workload',
  'lock_workloads.cpp',
  'workload.cpp',
  include_directories: root,
  dependencies: [fmt, threads],
)
executable('refuse', 'refuse.cpp', include_directories: root, dependencies: fmt)
musl_gcc = find_program('musl-gcc', required: false, native: true)
builds_with_musl = musl_gcc.found() and host_machine.cpu_family() == 'x86_64'

subdir('waits')
subdir('network')
subdir('blame')
subdir('net')
subdir('fields')
subdir('userspace')
subdir('resources')
alias_target('guest_programs', guest_programs)
