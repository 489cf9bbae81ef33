collectors_sources += files(
  'kernel_names.cpp',
  'symbols.cpp',
)
