collectors_sources += files(
  'call_sites.cpp',
  'elf_files.cpp',
  'go_program.cpp',
  'inlined.cpp',
  'loaded_objects.cpp',
  'name_job.cpp',
  'name_messages.cpp',
  'symbol_names.cpp',
  'thread_sampler.cpp',
  'unwinder.cpp',
)
collectors_uses += dependency('libdw', include_type: 'system')
collectors_uses += dependency('libelf', include_type: 'system')
collectors_uses += cpp.find_library('iberty', has_headers: 'libiberty/demangle.h', header_args: '-DHAVE_DECL_BASENAME')
