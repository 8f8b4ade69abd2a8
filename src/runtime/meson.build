core_sources += files(
  'functions.c',
  'interpreter.c',
  'memory.c',
  'php.c',
  'python.c',
  'python_names.c',
  'ruby.c',
  'ruby_names.c',
  'thread_slot.c',
  'weave.c',
)
