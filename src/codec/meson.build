core_sources += files('json_writer.c', 'output.c')
