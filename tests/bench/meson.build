empty_hooks = custom_target(input: 'empty.bpf.c', output: 'empty.o', depfile: 'empty.d', command: bpf_command, build_by_default: true)
executable('load', 'load.cpp', include_directories: root, dependencies: [fmt, threads, libbpf])
executable('in_process', 'in_process.cpp', dependencies: cli)
executable('bare_reader', 'bare_reader.cpp', include_directories: root, dependencies: [fmt, threads, trace_libraries])
