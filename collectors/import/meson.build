collectors_sources += files(
  'perf_data.cpp',
  'perf_records.cpp',
  'perf_symbols.cpp',
  'trace_files.cpp',
  'trace_replay.cpp',
)
# Debian has no static libtracecmd.
if get_option('static')
  collectors_sources += files('trace_dat_missing.cpp')
else
  collectors_sources += files('trace_dat.cpp')
  collectors_uses += dependency('libtracecmd', include_type: 'system')
endif
