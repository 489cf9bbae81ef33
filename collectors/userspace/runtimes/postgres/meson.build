collectors_sources += files(
  'locks.cpp',
  'postgres.cpp',
)
