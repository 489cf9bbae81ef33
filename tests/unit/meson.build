unit_sources = files(
  'events_test.cpp',
  'formats_test.cpp',
  'model_test.cpp',
  'queue_test.cpp',
  'recording_test.cpp',
  'tasks_test.cpp',
)
subdir('waits')
subdir('blame')
subdir('userspace')
subdir('tracing')
