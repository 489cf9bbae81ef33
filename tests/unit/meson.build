unit_sources = files(
  'engine_test.cpp',
  'events_test.cpp',
  'formats_test.cpp',
  'machine_test.cpp',
  'model_test.cpp',
  'own_tab_test.cpp',
  'queue_test.cpp',
  'recording_test.cpp',
  'tasks_test.cpp',
  'tui_test.cpp',
)
subdir('waits')
subdir('blame')
subdir('userspace')
subdir('tracing')
