model_uses = [
  base,
]
model_library = static_library(
  'model',
  'builder.cpp',
  'columns.cpp',
  'explanation.cpp',
  'filter.cpp',
  'headline.cpp',
  'histogram.cpp',
  'incidents.cpp',
  'label.cpp',
  'snapshot.cpp',
  'spec.cpp',
  'totals.cpp',
  'view.cpp',
  include_directories: root,
  dependencies: model_uses,
)
model = declare_dependency(link_with: model_library, include_directories: root, dependencies: model_uses)
