unit_sources = files(
  'budget_test.cpp',
  'engine_test.cpp',
  'events_test.cpp',
  'formats_test.cpp',
  'hooks_test.cpp',
  'machine_test.cpp',
  'model_test.cpp',
  'own_tab_test.cpp',
  'queue_test.cpp',
  'recording_test.cpp',
  'tasks_test.cpp',
  'tui_test.cpp',
)
unit_folders = {'general': unit_sources}
foreach folder : [
  'blame',
  'cli',
  'findings',
  'resources',
  'sockets',
  'tracing',
  'userspace',
  'waits',
]
  unit_sources = []
  subdir(folder)
  unit_folders += {folder.underscorify(): unit_sources}
endforeach
