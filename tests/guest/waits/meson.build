guest_programs += executable(
  'hang',
  'hang.cpp',
  'peer_hangs.cpp',
  'user_lock_hangs.cpp',
  include_directories: root,
  dependencies: [fmt, threads],
)
