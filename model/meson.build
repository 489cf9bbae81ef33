model_uses = [fmt]
model_library = static_library(
  'model',
  'builder.cpp',
  'filter.cpp',
  'frame_codec.cpp',
  'headline.cpp',
  'histogram.cpp',
  'label.cpp',
  'snapshot.cpp',
  'spec.cpp',
  'spec_codec.cpp',
  'tabs.cpp',
  'text.cpp',
  'units.cpp',
  'view.cpp',
  include_directories: root,
  dependencies: model_uses,
)
model = declare_dependency(link_with: model_library, include_directories: root, dependencies: model_uses)
