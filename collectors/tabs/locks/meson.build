collectors_sources += files(
  'collector.cpp',
  'tab.cpp',
)
bpf_programs += ['locks/holds']
