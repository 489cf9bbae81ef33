collectors_sources += files(
  'kernel.cpp',
)
