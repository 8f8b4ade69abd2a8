# The adapters that this build has, by the names under which they are embedded.
adapter_libraries = {}

if cc.has_member(
  'cl_icd_dispatch',
  'clSetContextDestructorCallback',
  prefix: '#define CL_TARGET_OPENCL_VERSION 300\n#include <CL/cl_icd.h>',
)
  adapter_libraries += {
    'opencl_library': shared_module(
      'stackheat-opencl',
      files(
        'calls.c',
        'commands.c',
        'devices.c',
        'events.c',
        'extensions.c',
        'launch.c',
        'layer.c',
        'pending.c',
        'queues.c',
        'readiness.c',
        'transfers.c',
      ),
      # A loader may unload its layers while the runtime still has our callbacks.
      link_args: preload_link_args + ['-Wl,-z,nodelete'],
      kwargs: preload_settings,
    ),
  }
else
  message('No OpenCL adapter: it needs the headers of OpenCL 3.0 (opencl-c-headers)')
endif
