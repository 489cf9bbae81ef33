collectors_sources += files(
  'collector.cpp',
  'go_rows.cpp',
  'stack_choice.cpp',
  'tab.cpp',
)
