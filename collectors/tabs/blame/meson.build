collectors_sources += files(
  'blamer.cpp',
  'charges.cpp',
  'collector.cpp',
  'disk_shares.cpp',
  'evidence.cpp',
  'limits.cpp',
  'phrases.cpp',
  'sentences.cpp',
  'tab.cpp',
  'verdicts.cpp',
  'wait_words.cpp',
)
