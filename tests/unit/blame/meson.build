unit_sources += files('charges_test.cpp', 'verdicts_test.cpp')
