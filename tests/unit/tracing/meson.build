unit_sources += files('task_life_test.cpp')
