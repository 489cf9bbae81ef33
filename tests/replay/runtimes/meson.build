unit_folders += {'replay_runtimes': files('runtimes_test.cpp')}
executable('capture_runtime', 'capture_runtime.cpp', dependencies: collectors, build_by_default: false)
