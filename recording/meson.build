recording_uses = [
  model,
  dependency('zlib', include_type: 'system'),
]
recording_library = static_library(
  'recording',
  'frame_codec.cpp',
  'packing.cpp',
  'record_layout.cpp',
  'recording.cpp',
  'recording_file.cpp',
  'spec_codec.cpp',
  include_directories: root,
  dependencies: recording_uses,
)
recording = declare_dependency(link_with: recording_library, include_directories: root, dependencies: recording_uses)
