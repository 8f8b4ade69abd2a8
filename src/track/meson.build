core_sources += files('perf_record.c', 'tracker.c')
