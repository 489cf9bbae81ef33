collectors_sources += files(
  'channel.cpp',
  'commands.cpp',
  'confinement.cpp',
  'helper_main.cpp',
  'helpers.cpp',
  'loaded_objects.cpp',
  'mappings.cpp',
  'memory_errand.cpp',
  'memory_reads.cpp',
  'name_errand.cpp',
  'name_errands.cpp',
  'name_messages.cpp',
  'registers.cpp',
  'symbol_names.cpp',
  'target_files.cpp',
  'target_memory.cpp',
  'thread_probe.cpp',
  'thread_sampler.cpp',
  'unwinder.cpp',
  'user_space.cpp',
  'user_stacks.cpp',
)
collectors_uses += dependency('libdw', include_type: 'system')
collectors_uses += dependency('libelf', include_type: 'system')
bpf_programs += ['waits/user_threads']
