collectors_sources += files(
  'socket.cpp',
  'tcp_socket.cpp',
  'unix_socket.cpp',
)
