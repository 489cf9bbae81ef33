guest_programs += executable('hang', 'hang.cpp', include_directories: root, dependencies: [fmt, threads])
