collectors_sources += files(
  'perf_data.cpp',
  'perf_records.cpp',
  'trace_dat.cpp',
  'trace_files.cpp',
  'trace_replay.cpp',
)
collectors_uses += [
  dependency('libtracecmd', include_type: 'system'),
]
