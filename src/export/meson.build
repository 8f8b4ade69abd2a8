core_sources += files(
  'diff_json.c',
  'exporter.c',
  'folded.c',
  'svg.c',
  'svg_colours.c',
  'svg_layout.c',
)
