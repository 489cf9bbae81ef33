collectors_sources += files(
  'collector.cpp',
  'sentences.cpp',
  'tab.cpp',
  'wait_graph.cpp',
)
bpf_programs += ['stuck']
