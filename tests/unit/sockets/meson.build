unit_sources += files(
  'net_ledger_test.cpp',
  'network_rule_test.cpp',
  'socket_test.cpp',
  'suspects_test.cpp',
)
