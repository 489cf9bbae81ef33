collectors_sources += files(
  'wait_graph.cpp',
  'wait_probe.cpp',
)
