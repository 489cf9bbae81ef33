collectors_sources += files(
  'cached_memory.cpp',
  'exports.cpp',
  'reading.cpp',
  'runtime.cpp',
)
