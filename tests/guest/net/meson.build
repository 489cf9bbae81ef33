guest_programs += executable('talk', 'talk.cpp', include_directories: root, dependencies: [fmt, threads])
