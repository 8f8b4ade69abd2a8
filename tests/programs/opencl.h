/* What the OpenCL programs of the tests and benchmarks share. */
#pragma once

#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl_icd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* Keeps a function's own frame on the stack. */
#define FRAME __attribute__((noipa, optimize("no-optimize-sibling-calls")))

#define CHECK(call)                                                                                \
    do {                                                                                           \
        cl_int checked = (call);                                                                   \
        if (checked) {                                                                             \
            fprintf(stderr, "line %d: OpenCL error %d\n", __LINE__, checked);                      \
            exit(3);                                                                               \
        }                                                                                          \
    } while (0)

static const char source[] = "kernel void spin(global uint *words, uint rounds) {"
                             "    uint x = words[0];"
                             "    for (uint i = 0; i < rounds; i++) x = x * 1664525 + (x >> 7) + 1;"
                             "    words[0] = x;"
                             "}"
                             "kernel void touch(global uint *words, uint pages) {"
                             "    for (uint i = 0; i < pages; i++) words[i * 1024] = 1;"
                             "}"
                             /* Raises its own flag, and waits for the other's. */
                             "kernel void meet(volatile global uint *flags, uint own) {"
                             "    flags[own] = 1;"
                             "    while (!flags[1 - own]) {}"
                             "}";

static cl_platform_id platform;
static cl_device_id device;
static cl_context context;
static cl_program program;
static cl_mem scratch;

static inline long now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000L + now.tv_nsec;
}

static inline void set_up(void)
{
    if (clGetPlatformIDs(1, &platform, NULL)) {
        puts("no platform");
        exit(0);
    }
    CHECK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    program = clCreateProgramWithSource(context, 1, &(const char *){source}, NULL, NULL);
    CHECK(clBuildProgram(program, 0, NULL, "", NULL, NULL));
    scratch = clCreateBuffer(context, CL_MEM_READ_WRITE, 1 << 20, NULL, NULL);
}

static inline cl_command_queue new_queue(cl_command_queue_properties flags)
{
    cl_int status;
    cl_command_queue queue = clCreateCommandQueue(context, device, flags, &status);
    CHECK(status);
    return queue;
}

static inline cl_kernel new_kernel(const char *name, cl_mem buffer, cl_uint number)
{
    cl_kernel kernel = clCreateKernel(program, name, NULL);
    CHECK(clSetKernelArg(kernel, 0, sizeof(void *), &buffer));
    CHECK(clSetKernelArg(kernel, 1, sizeof(number), &number));
    return kernel;
}

/* One work item, after `gate` if that is not NULL. */
FRAME static void launch(cl_command_queue queue, cl_kernel kernel, cl_event gate, cl_event *ret)
{
    const size_t one = 1;
    CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, &one, gate != NULL,
                                 gate ? &gate : NULL, ret));
}
