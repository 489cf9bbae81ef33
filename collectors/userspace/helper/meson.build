collectors_sources += files(
  'channel.cpp',
  'confinement.cpp',
  'file_opener.cpp',
  'helper_main.cpp',
  'helpers.cpp',
  'job.cpp',
  'job_messages.cpp',
  'memory_job.cpp',
  'mount_turn.cpp',
  'process_jobs.cpp',
  'space_job.cpp',
  'target_files.cpp',
)
collectors_uses += dependency('libseccomp', include_type: 'system')
collectors_uses += dependency('libcap', include_type: 'system')
