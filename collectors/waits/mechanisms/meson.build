collectors_sources += files(
  'disk.cpp',
  'file_lock.cpp',
  'fuse.cpp',
  'kernel_lock.cpp',
  'percpu_rwsem.cpp',
  'pipe.cpp',
  'pthread_mutex.cpp',
  'vfork.cpp',
)
