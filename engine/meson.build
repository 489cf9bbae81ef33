engine_sources = files(
  'clock.cpp',
  'collector_thread.cpp',
  'command_mask.cpp',
  'cost_budget.cpp',
  'engine.cpp',
  'library.cpp',
  'outlet.cpp',
  'recorder.cpp',
  'sampler.cpp',
)
engine_library = static_library('engine', engine_sources, dependencies: recording)
engine = declare_dependency(link_with: engine_library, dependencies: recording)
