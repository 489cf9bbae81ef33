unit_folders += {'replay_userspace': files('replay_test.cpp')}
executable('capture', 'capture.cpp', dependencies: collectors, build_by_default: false)
