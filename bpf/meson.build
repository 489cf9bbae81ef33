clang = find_program('clang', 'clang-19')
bpftool = find_program('bpftool', '/usr/sbin/bpftool')

bpf_command = [
  clang, '-target', 'bpf', '-mcpu=v3', '-std=gnu11', '-O2', '-g', '-Wall', '-Werror', '-Wno-unused-function',
  '-I', meson.project_source_root(),
  '-ffile-prefix-map=' + meson.project_source_root() + '=.',
  '-idirafter', libbpf.get_variable('includedir'),
  # Where Debian keeps asm/types.h. Clang 19 cannot be asked for this folder.
  '-idirafter', '/usr/include' / host_machine.cpu_family() + '-linux-gnu',
  '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@',
]
bpf_arch = {'x86_64': 'x86', 'aarch64': 'arm64'}.get(host_machine.cpu_family(), 'other')

bpf_sources = {}
skeletons = []
foreach name : bpf_programs
  bpf_sources += {name: files(name + '.bpf.c')}
  compiled = custom_target(
    input: bpf_sources[name],
    output: name + '.debug.o',
    depfile: name + '.d',
    command: bpf_command + ['-D__TARGET_ARCH_' + bpf_arch],
  )
  # Linking keeps the BTF and drops the DWARF.
  linked = custom_target(input: compiled, output: name + '.o', command: [bpftool, 'gen', 'object', '@OUTPUT@', '@INPUT@'])
  skeletons += custom_target(
    input: linked,
    output: name + '.skel.h',
    command: [bpftool, 'gen', 'skeleton', '@INPUT@', 'name', name + '_bpf'],
    capture: true,
  )
endforeach

alias_target('skeletons', skeletons)
bpf = declare_dependency(sources: skeletons, include_directories: root, dependencies: libbpf)
