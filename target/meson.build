# Loaded into other people's programs, so it is built one way whatever the build's options: never
# with a sanitizer, and always optimised, since it relies on tail calls.
preload_library = shared_library(
  'stackheat-preload',
  files(
    'hook_exec.c',
    'hook_shell.c',
    'hook_syscalls.c',
    'hook_threads.c',
    'hook_wait.c',
    'library.c',
    'modules.c',
    'next.c',
    'records.c',
    'safe_read.c',
    'sampler.c',
    'signal_stack.c',
    'stack.c',
    'successor.c',
    'x86_64.S',
  ),
  wire_sources,
  include_directories: includes,
  c_args: [
    '-U_FORTIFY_SOURCE',
    '-fcf-protection=none',
    '-fno-stack-protector',
    '-ftls-model=initial-exec',
  ],
  link_args: ['-Wl,-z,now', '-Wl,-Bsymbolic', '-Wl,--strip-debug'],
  dependencies: [dependency('threads'), cc.find_library('dl')],
  gnu_symbol_visibility: 'hidden',
  override_options: ['b_sanitize=none', 'b_coverage=false', 'b_lto=false', 'optimization=2'],
)
