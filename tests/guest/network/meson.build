guest_programs += executable('talker', 'talker.cpp', include_directories: root, dependencies: [fmt, threads])
