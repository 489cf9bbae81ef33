unit_sources += files('identities_test.cpp', 'moves_test.cpp', 'task_life_test.cpp')
