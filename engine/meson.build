engine_uses = [
  recording,
  collectors,
]
engine_library = static_library(
  'engine',
  'clock.cpp',
  'collector_thread.cpp',
  'engine.cpp',
  include_directories: root,
  dependencies: engine_uses,
)
engine = declare_dependency(link_with: engine_library, include_directories: root, dependencies: engine_uses)
