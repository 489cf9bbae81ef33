clang = find_program('clang', 'clang-19')
bpftool = find_program('bpftool', '/usr/sbin/bpftool')

bpf_command = [
  clang, '-target', 'bpf', '-mcpu=v3', '-std=gnu11', '-O2', '-g', '-Wall', '-Werror', '-Wno-unused-function',
  '-I', meson.project_source_root(),
  '-ffile-prefix-map=' + meson.project_source_root() + '=.',
  '-idirafter', libbpf.get_variable('includedir'),
  # Where Debian keeps asm/types.h. Clang 19 cannot be asked for this folder.
  '-idirafter', libbpf.get_variable('includedir') / host_machine.cpu_family() + '-linux-gnu',
  '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@',
]
bpf_arch = {'x86_64': 'x86', 'aarch64': 'arm64'}.get(host_machine.cpu_family(), 'other')

# See portable.bpf.h for why there are two builds.
bpf_sources = {}
skeletons = []
foreach path : bpf_programs
  name = path.split('/')[1]
  bpf_sources += {name: files(path + '.bpf.c')}
  builds = []
  foreach build, definitions : {'full': [], 'basic': ['-DBASIC_BPF']}
    builds += custom_target(
      input: bpf_sources[name],
      output: f'@name@.@build@.o',
      depfile: f'@name@.@build@.d',
      command: bpf_command + ['-D__TARGET_ARCH_' + bpf_arch] + definitions,
    )
  endforeach
  skeletons += custom_target(
    input: builds,
    output: name + '.skel.h',
    command: [find_program('make-skeleton'), bpftool, name, '@INPUT@'],
    capture: true,
  )
endforeach

alias_target('skeletons', skeletons)
bpf = declare_dependency(sources: skeletons, include_directories: root, dependencies: libbpf)
