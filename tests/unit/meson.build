cmocka = dependency('cmocka')

# test_NAME.c becomes a program that tests/test_units.py runs.
foreach name : [
  'base',
  'unwinder',
  'metric',
  'noise',
  'output',
  'rocprof_input',
  'sorter',
]
  executable('test_' + name, 'test_' + name + '.c', dependencies: [core, cmocka])
endforeach

executable('write_recording', 'write_recording.c', dependencies: core)
