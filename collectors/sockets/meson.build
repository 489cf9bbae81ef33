collectors_sources += files(
  'socket_names.cpp',
)
