collectors_sources += files(
  'collector.cpp',
  'sentences.cpp',
  'tab.cpp',
)
bpf_programs += ['stuck']
