guest_programs += executable('without_fields', 'relocations.cpp', 'without_fields.cpp', dependencies: cli)
