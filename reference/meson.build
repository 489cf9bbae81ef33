reference = executable(
  'reference',
  'completions.cpp',
  'main.cpp',
  'manual.cpp',
  'schema.cpp',
  dependencies: cli,
  override_options: ['optimization=0'],
)
test('reference text is up to date', reference, args: [meson.project_source_root(), '--check'])
