collectors_sources += files(
  'bpf_collector.cpp',
  'calls.cpp',
  'counter_collector.cpp',
  'events.cpp',
  'ledger.cpp',
  'tab.cpp',
  'tracefs_collector.cpp',
)
bpf_programs += ['io/io']
