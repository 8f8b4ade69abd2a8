core_sources += files(
  'decoder.c',
  'json_reader.c',
  'json_writer.c',
  'output.c',
  'protobuf.c',
  'stream.c',
  'xml_text.c',
)
