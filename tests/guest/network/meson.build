guest_programs += executable('talker', 'talker.cpp', include_directories: root, dependencies: [fmt, threads])

if builds_with_musl
  guest_programs += custom_target(
    input: 'musl_lookup.c',
    output: 'musl_lookup',
    command: [musl_gcc, '-O2', '-o', '@OUTPUT@', '@INPUT@'],
    build_by_default: true,
  )
endif
