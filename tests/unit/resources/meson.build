unit_sources += files(
  'histories_test.cpp',
  'readings_test.cpp',
  'rules_test.cpp',
)
