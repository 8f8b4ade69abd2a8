core_sources += files(
  'comparison.c',
  'items.c',
  'report.c',
  'samples.c',
  'sources.c',
  'stacks.c',
  'summaries.c',
  'timetable.c',
  'writer.c',
)
