cli_sources += files(
  'export.c',
  'info.c',
  'inputs.c',
  'main.c',
  'options.c',
  'summary.c',
  'terminal.c',
  'top.c',
)
