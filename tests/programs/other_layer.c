/* Somebody else's OpenCL layer. At exit it prints how many launches and event callbacks it saw. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_layer.h>
#include <stdio.h>

static const cl_icd_dispatch *below;
static cl_icd_dispatch table;
static _Atomic int launches, callbacks;

static cl_int enqueue(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions,
                      const size_t *offset, const size_t *grid, const size_t *group, cl_uint count,
                      const cl_event *waits, cl_event *ret)
{
    launches++;
    return below->clEnqueueNDRangeKernel(queue, kernel, dimensions, offset, grid, group, count,
                                         waits, ret);
}

static cl_int set_callback(cl_event event, cl_int status,
                           void (*function)(cl_event, cl_int, void *), void *argument)
{
    callbacks++;
    return below->clSetEventCallback(event, status, function, argument);
}

cl_int clGetLayerInfo(cl_layer_info name, size_t room, void *ret, size_t *ret_size)
{
    if (name != CL_LAYER_API_VERSION)
        return CL_INVALID_VALUE;
    *(cl_layer_api_version *)ret = CL_LAYER_API_VERSION_100;
    return CL_SUCCESS;
}

cl_int clInitLayer(cl_uint count, const cl_icd_dispatch *target, cl_uint *ret_count,
                   const cl_icd_dispatch **ret)
{
    below = target;
    table.clEnqueueNDRangeKernel = enqueue;
    table.clSetEventCallback = set_callback;
    *ret_count = sizeof(table) / sizeof(void *);
    *ret = &table;
    return CL_SUCCESS;
}

__attribute__((destructor)) static void report(void)
{
    printf("other layer: %d launches, %d callbacks\n", launches, callbacks);
}
