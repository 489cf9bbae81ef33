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
collectors_uses += [
  dependency('libtracefs', include_type: 'system'),
  dependency('libtraceevent', include_type: 'system'),
]
