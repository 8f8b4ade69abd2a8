core_sources += files('bystander.c', 'perf_event.c', 'proc.c')
