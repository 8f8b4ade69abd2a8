core_sources += files(
  'frame_kind.c',
  'heap.c',
  'item.c',
  'profile.c',
  'run_info.c',
)
