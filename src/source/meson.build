core_sources += files(
  'attach.c',
  'capture.c',
  'engine.c',
  'heap_record.c',
  'order.c',
  'pacer.c',
  'perf.c',
  'perf_ring.c',
  'proc_engine.c',
  'timer.c',
  'timer_files.c',
  'timer_record.c',
)
foreach name, library : {'preload_library': preload_library, 'heap_library': heap_library}
  core_sources += custom_target(
    input: library,
    output: name + '.c',
    command: [find_program('python3'), files('../../scripts/embed_library.py'), '@INPUT@', '@OUTPUT@'],
  )
endforeach
