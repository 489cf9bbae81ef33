collectors_sources += files(
  'collector.cpp',
  'inner_tids.cpp',
  'tab.cpp',
  'user_lock_names.cpp',
  'user_locks.cpp',
)
bpf_programs += ['locks/holds', 'locks/user_locks']
