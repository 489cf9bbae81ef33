tui_uses = [
  findings,
  dependency('ncursesw', include_type: 'system'),
]
xterm_description = custom_target(
  output: 'xterm_description.hpp',
  command: [
    'sh', '-ec', 'description=$(infocmp -0 -q -Q2 -x xterm-256color); printf "$0" "$description"',
    '#pragma once\ninline constexpr const char* kXtermDescription = "%s";\n',
  ],
  capture: true,
)
tui_library = static_library(
  'tui',
  xterm_description,
  'app_keys.cpp',
  'app_prompts.cpp',
  'app_screen.cpp',
  'banner.cpp',
  'browser.cpp',
  'canvas.cpp',
  'details.cpp',
  'escape_sequences.cpp',
  'evidence.cpp',
  'findings_pane.cpp',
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
