writers_uses = [
  findings,
  dependency('nlohmann_json', include_type: 'system'),
]
writers_library = static_library(
  'writers',
  'csv.cpp',
  'explanation.cpp',
  'folded.cpp',
  'formats.cpp',
  'html.cpp',
  'incidents.cpp',
  'json.cpp',
  'prometheus.cpp',
  'text.cpp',
  include_directories: root,
  dependencies: writers_uses,
)
writers = declare_dependency(link_with: writers_library, include_directories: root, dependencies: writers_uses)
