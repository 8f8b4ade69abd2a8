core_sources += files(
  'chrome.c',
  'diff_json.c',
  'exporter.c',
  'folded.c',
  'gprofiler.c',
  'pprof.c',
  'svg.c',
  'svg_colours.c',
  'svg_layout.c',
  'trace.c',
  'trace_samples.c',
)
