core_sources += files(
  'capture.c',
  'engine.c',
  'pacer.c',
  'perf.c',
  'perf_ring.c',
  'timer.c',
  'timer_files.c',
  'timer_record.c',
)
core_sources += custom_target(
  input: preload_library,
  output: 'preload_library.c',
  command: [find_program('python3'), files('../../scripts/embed_library.py'), '@INPUT@', '@OUTPUT@'],
)
