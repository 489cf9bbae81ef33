collectors_sources += files(
  'collector.cpp',
  'ledger.cpp',
  'tab.cpp',
)
bpf_programs += ['net/closes']
