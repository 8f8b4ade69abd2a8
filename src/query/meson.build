core_sources += files(
  'aggregate.c',
  'amount.c',
  'census.c',
  'filter.c',
  'functions.c',
  'moment.c',
  'names.c',
  'pattern.c',
  'quality.c',
  'query.c',
  'sample_log.c',
  'time_range.c',
)
