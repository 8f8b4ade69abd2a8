executable('gaps', 'gaps.c')
executable('pairs', 'pairs.c')
executable('stopwatch', 'stopwatch.c')

opencl = dependency('OpenCL', required: false)
if opencl.found() and 'opencl_library' in adapter_libraries
  executable('launches', 'launches.c', dependencies: opencl)
endif
executable('pingpong', 'pingpong.c')
