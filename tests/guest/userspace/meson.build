# Built as distributions build their programs, whatever the options of this build are.
guest_programs += executable(
  'user_workload',
  'user_workload.cpp',
  cpp_args: ['-O2', '-fomit-frame-pointer', '-fno-optimize-sibling-calls'],
  include_directories: root,
  dependencies: threads,
  override_options: ['b_sanitize=none'],
)
guest_programs += executable(
  'user_workload_debug',
  'user_workload.cpp',
  cpp_args: ['-O2', '-g', '-fno-optimize-sibling-calls'],
  include_directories: root,
  dependencies: threads,
  override_options: ['b_sanitize=none'],
)

if builds_with_musl
  foreach name, flags : {'shared': [], 'static': ['-static', '-fno-omit-frame-pointer']}
    guest_programs += custom_target(
      input: 'musl_workload.c',
      output: 'musl_workload_' + name,
      command: [musl_gcc, '-O2', '-fno-optimize-sibling-calls', flags, '-o', '@OUTPUT@', '@INPUT@'],
      build_by_default: true,
    )
  endforeach
endif

go = find_program('go', required: false, native: true)
if go.found()
  guest_programs += custom_target(
    input: 'go_workload.go',
    output: 'go_workload',
    command: [go, 'build', '-ldflags=-s -w', '-o', '@OUTPUT@', '@INPUT@'],
    env: {
      'GOARCH': host_machine.cpu_family() == 'aarch64' ? 'arm64' : 'amd64',
      'GOCACHE': meson.current_build_dir() / 'go-cache',
      'CGO_ENABLED': '0',
    },
    build_by_default: true,
  )
endif
