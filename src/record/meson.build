core_sources += files(
  'advice.c',
  'checkup.c',
  'choice.c',
  'collector.c',
  'description.c',
  'dictation.c',
  'launch.c',
  'ledger.c',
  'recorder.c',
  'recording_file.c',
  'scribe.c',
  'transcript.c',
)
