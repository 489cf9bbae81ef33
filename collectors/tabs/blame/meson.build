collectors_sources += files(
  'blamer.cpp',
  'charges.cpp',
  'collector.cpp',
  'disk_shares.cpp',
  'evidence.cpp',
  'limits.cpp',
  'tab.cpp',
  'wait_words.cpp',
)
