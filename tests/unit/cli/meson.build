unit_sources += files(
  'family_test.cpp',
  'filter_test.cpp',
  'memory_left_test.cpp',
  'secrets_test.cpp',
  'times_test.cpp',
)
