cli_sources += files(
  'diff.c',
  'diff_table.c',
  'export.c',
  'info.c',
  'inputs.c',
  'main.c',
  'options.c',
  'report.c',
  'summary.c',
  'svg_options.c',
  'terminal.c',
  'top.c',
)
cli_sources += files('record.c', 'record_summary.c', 'signals.c')
