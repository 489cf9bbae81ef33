guest_programs += executable('culprit', 'culprit.cpp', include_directories: root, dependencies: threads)
