collectors_sources += files(
  'go_jobs.cpp',
  'go_watch.cpp',
  'goroutine.cpp',
  'layouts.cpp',
  'messages.cpp',
  'reader.cpp',
)
