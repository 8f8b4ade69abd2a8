core_sources += files('perf_record.c', 'scripts.c', 'tracker.c')
