core_sources += files('decoder.c', 'json_writer.c', 'output.c', 'stream.c', 'xml_text.c')
