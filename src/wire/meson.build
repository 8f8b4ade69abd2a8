wire_sources = files('environment.c', 'program.c')
