collectors_sources += files(
  'attribution.cpp',
  'bpf_tasks.cpp',
  'cgroup_details.cpp',
  'cgroups.cpp',
  'container_files.cpp',
  'containers.cpp',
  'host_names.cpp',
  'identities.cpp',
  'kernel_threads.cpp',
  'names.cpp',
  'proc_tasks.cpp',
  'task_table.cpp',
)
bpf_programs += ['tasks/tasks']
