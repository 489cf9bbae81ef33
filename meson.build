project(
  'kerntop',
  'cpp',
  version: '1.2.0',
  license: 'MIT',
  meson_version: '>= 1.0',
  # Most of a compiler's time goes into the standard headers, so each folder is compiled as one file.
  default_options: ['cpp_std=c++20', 'warning_level=2', 'buildtype=release', 'optimization=2', 'unity=on', 'unity_size=100'],
)

cpp = meson.get_compiler('cpp')
add_project_arguments('-Wshadow', '-Wno-missing-field-initializers', language: 'cpp')
if cpp.get_id() == 'clang'
  # libstdc++ 12's own std::stable_sort trips this.
  add_project_arguments('-Wno-deprecated-declarations', language: 'cpp')
endif
root = include_directories('.')

fmt = dependency('fmt', static: false, include_type: 'system')
if get_option('static')
  assert(get_option('prefer_static'), '-Dstatic=true needs --prefer-static')
  add_project_link_arguments('-static', language: 'cpp')
  # Debian has no static libfmt.
  fmt = declare_dependency(dependencies: fmt.partial_dependency(compile_args: true, includes: true), compile_args: '-DFMT_HEADER_ONLY')
endif
threads = dependency('threads')
zstd = dependency('libzstd', include_type: 'system')
libbpf = dependency('libbpf', version: '>= 1.1', include_type: 'system')

subdir('base')
subdir('model')
subdir('findings')
subdir('recording')
subdir('collectors')
subdir('bpf')
collectors_uses += bpf
collectors_parts = []
foreach name, sources : collectors_folders
  collectors_parts += static_library(name, sources, include_directories: root, dependencies: collectors_uses)
endforeach
collectors = declare_dependency(link_with: collectors_parts, dependencies: collectors_uses)
subdir('engine')
subdir('writers')
subdir('tui')
subdir('cli')

kerntop = executable('kerntop', 'cli/main.cpp', dependencies: cli, install: true, install_dir: get_option('bindir'))

subdir('share')
install_man('man/kerntop.8')

if get_option('tests').allowed()
  subdir('reference')
  subdir('tests')
endif
