tui_uses = [
  model,
  dependency('ncursesw', include_type: 'system'),
]
tui_library = static_library(
  'tui',
  'app_keys.cpp',
  'app_prompts.cpp',
  'app_screen.cpp',
  'banner.cpp',
  'browser.cpp',
  'canvas.cpp',
  'details.cpp',
  'escape_sequences.cpp',
  'frames.cpp',
  'machine_line.cpp',
  'menus.cpp',
  'overlay.cpp',
  'pages.cpp',
  'row_text.cpp',
  'table.cpp',
  'table_layout.cpp',
  'terminal.cpp',
  'tree.cpp',
  include_directories: root,
  dependencies: tui_uses,
)
tui = declare_dependency(link_with: tui_library, include_directories: root, dependencies: tui_uses)
