base_uses = [
  fmt,
  threads,
  zstd,
]
base_library = static_library(
  'base',
  'destination.cpp',
  'failure.cpp',
  'handles.cpp',
  'input.cpp',
  'patience.cpp',
  'safe_path.cpp',
  'secrets.cpp',
  'text.cpp',
  'thread.cpp',
  'units.cpp',
  include_directories: root,
  dependencies: base_uses,
)
base = declare_dependency(link_with: base_library, include_directories: root, dependencies: base_uses)
