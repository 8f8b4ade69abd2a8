core_sources += files(
  'binding.c',
  'constants.c',
  'counter_match.c',
  'definition_file.c',
  'evaluator.c',
  'formula.c',
  'formula_parser.c',
  'formula_token.c',
  'json_place.c',
  'link.c',
  'load.c',
  'load_json.c',
  'load_rocprofiler.c',
  'needs.c',
  'rocprofiler_xml.c',
  'select.c',
  'set.c',
)

core_sources += custom_target(
  input: files(
    'built_in/software.json',
  ),
  output: 'metric_assets.h',
  command: [embed, '@OUTPUT@', '@INPUT@'],
)
