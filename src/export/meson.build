core_sources += files(
  'exporter.c',
  'folded.c',
)
