collectors_sources += files(
  'event_decoder.cpp',
  'event_formats.cpp',
  'raw_pipes.cpp',
  'stream_collector.cpp',
  'sub_buffer.cpp',
  'trace_instance.cpp',
  'tracefs.cpp',
  'watchdog.cpp',
)
trace_libraries = [
  dependency('libtracefs', include_type: 'system'),
  dependency('libtraceevent', include_type: 'system'),
]
collectors_uses += trace_libraries
