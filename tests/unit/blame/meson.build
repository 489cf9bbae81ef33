unit_sources += files('blamer_test.cpp', 'charges_test.cpp', 'disk_shares_test.cpp', 'oom_events_test.cpp')
