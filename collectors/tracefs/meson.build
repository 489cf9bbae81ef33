collectors_sources += files(
  'event_decoder.cpp',
  'event_formats.cpp',
  'raw_pipes.cpp',
  'stream_collector.cpp',
  'tracefs.cpp',
  'watchdog.cpp',
)
collectors_uses += [
  dependency('libtracefs', include_type: 'system'),
  dependency('libtraceevent', include_type: 'system'),
]
