#include "source/gpu_adapters.h"

#include <unistd.h>

#include "source/adapters.h"
#include "source/timer_files.h"

#if HAS_OPENCL_ADAPTER
extern const char opencl_library[];
extern const size_t opencl_library_size;
#define OPENCL_LIBRARY opencl_library, &opencl_library_size
#else
#define OPENCL_LIBRARY NULL, NULL
#endif

const struct gpu_adapter gpu_adapters[GPU_RUNTIME_COUNT] = {
    [GPU_RUNTIME_OPENCL] = {"OpenCL", OPENCL_LIBRARY, "opencl-c-headers"},
};

struct error *gpu_adapters_check(void)
{
    for (enum gpu_runtime runtime = 0; runtime < GPU_RUNTIME_COUNT; runtime++) {
        if (gpu_adapters[runtime].library)
            return NULL;
    }
    return error_new("this stackheat was built without the headers of any GPU runtime. Install %s, "
                     "and build it anew",
                     gpu_adapters[GPU_RUNTIME_OPENCL].headers);
}

struct error *gpu_adapters_serve(struct gpu_channel *channel, int ret_fds[GPU_RUNTIME_COUNT])
{
    for (enum gpu_runtime runtime = 0; runtime < GPU_RUNTIME_COUNT; runtime++) {
        const struct gpu_adapter *adapter = &gpu_adapters[runtime];
        if (adapter->library)
            TRY(create_library_file(adapter->library, *adapter->library_size, &ret_fds[runtime]));
        channel->adapters[runtime] = ret_fds[runtime];
    }
    return NULL;
}

void gpu_adapters_close(int fds[GPU_RUNTIME_COUNT])
{
    for (enum gpu_runtime runtime = 0; runtime < GPU_RUNTIME_COUNT; runtime++) {
        if (fds[runtime] > 0)
            close(fds[runtime]);
    }
}
