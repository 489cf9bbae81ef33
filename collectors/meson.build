# Each folder adds its own sources, BPF programs and libraries.
collectors_folders = {'registry': files('registry.cpp')}
collectors_uses = [recording]
bpf_programs = []
foreach folder : [
  'import',
  'machine',
  'loading',
  'stacks',
  'tasks',
  'kernel',
  'tracefs',
  'clocks',
  'userspace/process',
  'userspace/helper',
  'userspace/symbols',
  'userspace/runtimes',
  'userspace/runtimes/cpython',
  'userspace/runtimes/hotspot',
  'userspace/runtimes/postgres',
  'userspace',
  'sockets',
  'waits',
  'waits/mechanisms',
  'waits/network',
  'waits/programs',
  'probes',
  'resources',
  'tabs/why',
  'tabs/stuck',
  'tabs/sched',
  'tabs/faults',
  'tabs/locks',
  'tabs/io',
  'tabs/memory',
  'tabs/blame',
  'tabs/disk',
  'tabs/net',
  'tabs/connections',
  'tabs/sockets',
  'tabs/threads',
  'tabs/resources',
  'tabs/runtimes',
]
  collectors_sources = []
  subdir(folder)
  collectors_folders += {folder.underscorify(): collectors_sources}
endforeach
