player_sources = files('capture.cpp', 'player.cpp')
unit_folders += {'replay_waits': player_sources + files('replay_test.cpp')}
executable('record_waits', 'recorder.cpp', player_sources, dependencies: collectors, override_options: ['optimization=0'])
