collectors_sources += files(
  'program_signs.cpp',
  'program_watch.cpp',
)
