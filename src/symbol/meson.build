core_sources += files(
  'debug_file.c',
  'debuginfod.c',
  'demangle.c',
  'dwarf_handle.c',
  'kernel_symbols.c',
  'module_names.c',
  'namer.c',
  'source_map.c',
)
