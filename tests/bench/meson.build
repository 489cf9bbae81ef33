foreach name : ['empty', 'least_accounting']
  custom_target(input: f'@name@.bpf.c', output: f'@name@.o', depfile: f'@name@.d', command: bpf_command, build_by_default: true)
endforeach
executable('load', 'load.cpp', include_directories: root, dependencies: [fmt, threads, libbpf])
executable('in_process', 'in_process.cpp', dependencies: cli)
executable('bare_reader', 'bare_reader.cpp', include_directories: root, dependencies: [fmt, threads, trace_libraries])
