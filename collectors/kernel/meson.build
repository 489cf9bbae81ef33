collectors_sources += files(
  'in_turns.cpp',
  'kernel.cpp',
)
