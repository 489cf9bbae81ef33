tui_uses = [
  model,
  dependency('ncursesw', include_type: 'system'),
]
tui_library = static_library(
  'tui',
  'app_keys.cpp',
  'app_screen.cpp',
  'banner.cpp',
  'browser.cpp',
  'canvas.cpp',
  'details.cpp',
  'table.cpp',
  'terminal.cpp',
  'tree.cpp',
  include_directories: root,
  dependencies: tui_uses,
)
tui = declare_dependency(link_with: tui_library, include_directories: root, dependencies: tui_uses)
