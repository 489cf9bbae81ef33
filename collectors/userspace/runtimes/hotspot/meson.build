collectors_sources += files(
  'frames.cpp',
  'heap.cpp',
  'hotspot.cpp',
  'layout.cpp',
  'locks.cpp',
  'pauses.cpp',
  'threads.cpp',
)
