unit_sources += files('charges_test.cpp')
