core_sources += files('decoder.c', 'encoder.c', 'format.c', 'reader.c', 'section.c', 'writer.c')
