collectors_sources += files(
  'lock_labels.cpp',
  'symbols.cpp',
)
