core_sources += files('perf_event.c', 'proc.c')
