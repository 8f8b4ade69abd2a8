executable('gaps', 'gaps.c')
executable('pairs', 'pairs.c')
executable('stopwatch', 'stopwatch.c')

opencl = dependency('OpenCL', required: false)
if opencl.found()
  executable('launches', 'launches.c', dependencies: opencl)
endif
