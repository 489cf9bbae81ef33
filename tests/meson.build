subdir('guest')
subdir('bench')

subdir('unit')
subdir('replay/userspace')
subdir('replay/runtimes')
subdir('replay/waits')
catch2 = dependency('catch2', version: '>= 2.13', required: get_option('tests'), include_type: 'system')
if catch2.found()
  # Optimising test code would take longer than it saves.
  quick = ['optimization=0']
  catch2_main = static_library('catch2_main', 'unit/main.cpp', dependencies: catch2, override_options: quick)
  unit_parts = []
  foreach name, sources : unit_folders
    unit_parts += static_library('unit_' + name, sources, dependencies: [cli, catch2], override_options: quick)
  endforeach
  test(
    'unit',
    executable(
      'unit_tests',
      link_whole: unit_parts + catch2_main,
      dependencies: [cli, catch2],
      override_options: quick,
    ),
    timeout: 300,
  )
  if get_option('b_sanitize') == 'none' and cpp.has_link_argument('-fsanitize=thread')
    threaded_tests = executable(
      'threads_under_tsan',
      'unit/engine_test.cpp',
      'unit/queue_test.cpp',
      # ThreadSanitizer must see all code that synchronises. The rest comes from the libraries.
      engine_sources,
      cpp_args: '-fsanitize=thread',
      link_args: '-fsanitize=thread',
      link_with: catch2_main,
      include_directories: root,
      dependencies: [catch2, recording],
      override_options: quick,
    )
    # Older ThreadSanitizers cannot cope with the address randomisation of newer kernels.
    test('engine and queue under ThreadSanitizer', find_program('setarch'), args: ['-R', threaded_tests], timeout: 120)
  endif
endif

foreach name, source : bpf_sources
  custom_target(
    input: source,
    output: name + '.arm64.o',
    depfile: name + '.arm64.d',
    command: bpf_command + ['-D__TARGET_ARCH_arm64'],
    build_by_default: true,
  )
endforeach

if get_option('fuzzers')
  executable('fuzz_seeds', 'fuzz/seeds.cpp', dependencies: collectors)
  foreach target : ['perf_data', 'recording', 'sub_buffer', 'names', 'helper_replies', 'goroutines', 'runtimes']
    executable('fuzz_' + target, 'fuzz' / target + '.cpp', link_args: '-fsanitize=fuzzer', dependencies: cli)
  endforeach
endif
