core_sources += files('bystander.c', 'kernel_lookup.c', 'perf_event.c', 'proc.c')
