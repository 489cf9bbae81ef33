collectors_sources += files(
  'channel.cpp',
  'confinement.cpp',
  'helper_main.cpp',
  'helpers.cpp',
  'job.cpp',
  'job_messages.cpp',
  'memory_job.cpp',
  'process_jobs.cpp',
  'target_files.cpp',
)
