collectors_sources += files(
  'cpython.cpp',
  'frames.cpp',
  'interpreter.cpp',
)
