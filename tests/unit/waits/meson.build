unit_sources += files('stuck_test.cpp')
