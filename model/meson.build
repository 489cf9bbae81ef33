model_uses = [
  base,
]
model_library = static_library(
  'model',
  'builder.cpp',
  'columns.cpp',
  'culprit.cpp',
  'filter.cpp',
  'histogram.cpp',
  'label.cpp',
  'quiet.cpp',
  'snapshot.cpp',
  'spec.cpp',
  'totals.cpp',
  'view.cpp',
  'wait_kinds.cpp',
  include_directories: root,
  dependencies: model_uses,
)
model = declare_dependency(link_with: model_library, include_directories: root, dependencies: model_uses)
