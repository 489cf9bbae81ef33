collectors_sources += files(
  'alternating_table.cpp',
  'bpf_object.cpp',
  'hook_costs.cpp',
  'hook_sections.cpp',
  'hooks.cpp',
  'kernel_btf.cpp',
  'load_log.cpp',
  'privileges.cpp',
  'trimmed_btf.cpp',
)
