/* The devices that have had a queue. */
#include <stdlib.h>
#include <string.h>

#include "layer.h"

enum {
    MAX_PLATFORMS = 64,
    MAX_DEVICES = 256,
};

/* It is only ever added to, so it needs no lock. */
static struct device *_Atomic devices;

static cl_device_id root_device(cl_device_id device)
{
    for (cl_device_id parent;
         !below.clGetDeviceInfo(device, CL_DEVICE_PARENT_DEVICE, sizeof(void *), &parent, NULL) &&
         parent && parent != device;)
        device = parent;
    return device;
}

/* Its place in the list of all platforms' devices, which is the same in every process. */
static uint32_t device_number(cl_device_id device)
{
    cl_platform_id platforms[MAX_PLATFORMS];
    cl_uint platform_count = 0, number = 0;
    below.clGetPlatformIDs(MAX_PLATFORMS, platforms, &platform_count);
    for (cl_uint p = 0; p < platform_count && p < MAX_PLATFORMS; p++) {
        cl_device_id listed[MAX_DEVICES];
        cl_uint count = 0;
        if (below.clGetDeviceIDs(platforms[p], CL_DEVICE_TYPE_ALL, MAX_DEVICES, listed, &count))
            continue;
        for (cl_uint d = 0; d < count && d < MAX_DEVICES; d++, number++) {
            if (listed[d] == device)
                return number;
        }
    }
    return number;
}

/* What a runtime for the CPU does that bears on counters. Of others than these, the worst is
 * assumed. */
static void learn_habits(struct device *device)
{
    char version[256] = "", vendor[256] = "";
    below.clGetPlatformInfo(device->platform, CL_PLATFORM_VERSION, sizeof(version) - 1, version,
                            NULL);
    below.clGetPlatformInfo(device->platform, CL_PLATFORM_VENDOR, sizeof(vendor) - 1, vendor, NULL);
    const char *pocl = strcasestr(version, "PoCL ");
    device->reported.counters = &gpu_worker_counters;
    device->borrows_waiters = !pocl;
    /* From version 7 on, PoCL leaves its callbacks to a thread of their own. */
    device->reported.tells_start_first =
        pocl ? strtol(pocl + strlen("PoCL "), NULL, 10) < 7 : strstr(vendor, "Intel") != NULL;
}

struct device *device_find(cl_device_id handle)
{
    handle = root_device(handle);
    for (struct device *device = devices; device; device = device->next) {
        if (device->handle == handle)
            return device;
    }
    struct device *device = calloc(1, sizeof(*device));
    if (!device)
        return NULL;
    char name[1024] = "";
    cl_device_type type = 0;
    below.clGetDeviceInfo(handle, CL_DEVICE_NAME, sizeof(name) - 1, name, NULL);
    below.clGetDeviceInfo(handle, CL_DEVICE_TYPE, sizeof(type), &type, NULL);
    below.clGetDeviceInfo(handle, CL_DEVICE_PLATFORM, sizeof(void *), &device->platform, NULL);
    device->handle = handle;
    device->reported =
        (struct gpu_adapter_device){GPU_RUNTIME_OPENCL, device_number(handle), gpu_intern(name)};
    /* A simulator says that it is of every type. */
    if ((type & ~(cl_device_type)CL_DEVICE_TYPE_DEFAULT) == CL_DEVICE_TYPE_CPU)
        learn_habits(device);
    while (!atomic_compare_exchange_weak(&devices, &device->next, device))
        continue;
    return device;
}
