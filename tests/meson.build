workload = executable('workload', 'guest/workload.cpp', include_directories: root, dependencies: [fmt, threads])
