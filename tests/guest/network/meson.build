guest_programs += executable('talker', 'talker.cpp', include_directories: root, dependencies: [fmt, threads])

musl_gcc = find_program('musl-gcc', required: false, native: true)
if musl_gcc.found() and host_machine.cpu_family() == 'x86_64'
  guest_programs += custom_target(
    input: 'musl_lookup.c',
    output: 'musl_lookup',
    command: [musl_gcc, '-O2', '-o', '@OUTPUT@', '@INPUT@'],
    build_by_default: true,
  )
endif
