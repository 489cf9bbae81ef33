cli_uses = [
  collectors,
  engine,
  writers,
  tui,
  dependency('CLI11', include_type: 'system'),
]
cli_library = static_library(
  'cli',
  'background.cpp',
  'control_socket.cpp',
  'history_feed.cpp',
  'live.cpp',
  'options.cpp',
  'output.cpp',
  'printer.cpp',
  'process.cpp',
  'recorder_thread.cpp',
  'replay.cpp',
  'time_range.cpp',
  cpp_args: '-DKERNTOP_VERSION="' + meson.project_version() + '"',
  include_directories: root,
  dependencies: cli_uses,
)
cli = declare_dependency(link_with: cli_library, include_directories: root, dependencies: cli_uses)
