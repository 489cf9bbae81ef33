unit_sources += files(
  'helper_limits_test.cpp',
  'threads_page_test.cpp',
  'user_names_test.cpp',
)
