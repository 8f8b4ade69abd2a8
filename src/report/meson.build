core_sources += files('page.c', 'report.c')
