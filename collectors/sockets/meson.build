collectors_sources += files(
  'endpoint.cpp',
  'socket.cpp',
  'socket_names.cpp',
  'socket_probe.cpp',
  'socket_sweep.cpp',
  'tcp_alarms.cpp',
)
bpf_programs += ['net/sockets']
