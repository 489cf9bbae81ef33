unit_sources += files(
  'hangs_test.cpp',
  'leads_test.cpp',
  'report_test.cpp',
  'screen_test.cpp',
  'stalls_test.cpp',
)
