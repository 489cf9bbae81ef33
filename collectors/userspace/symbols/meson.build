collectors_sources += files(
  'loaded_objects.cpp',
  'name_job.cpp',
  'name_messages.cpp',
  'symbol_names.cpp',
  'thread_sampler.cpp',
  'unwinder.cpp',
)
collectors_uses += dependency('libdw', include_type: 'system')
collectors_uses += dependency('libelf', include_type: 'system')
