unit_sources += files('stuck_test.cpp', 'system_calls_test.cpp')
