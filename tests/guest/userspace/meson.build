# Built as distributions build their programs, whatever the options of this build are.
guest_programs += executable(
  'user_workload',
  'user_workload.cpp',
  cpp_args: ['-O2', '-fomit-frame-pointer', '-fno-optimize-sibling-calls'],
  include_directories: root,
  dependencies: threads,
  override_options: ['b_sanitize=none'],
)
