core_sources += files(
  'folded.c',
  'input.c',
  'lines.c',
  'refusal.c',
  'span.c',
  'stack_text.c',
)
