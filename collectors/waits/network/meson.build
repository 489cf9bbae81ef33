collectors_sources += files(
  'musl_resolver.cpp',
  'name_server.cpp',
  'nfs.cpp',
  'open_sockets.cpp',
  'polled_sockets.cpp',
  'socket.cpp',
  'tcp_peers.cpp',
  'tcp_socket.cpp',
  'tcp_state.cpp',
  'unix_socket.cpp',
)
