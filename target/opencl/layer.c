/* What the ICD loader calls when it finds us in OPENCL_LAYERS. */
#include "layer.h"

#include <dlfcn.h>
#include <string.h>

#define EXPORT __attribute__((visibility("default")))

/* From CL/cl_layer.h, which older sets of headers lack. */
enum {
    LAYER_API_VERSION = 0x4240,
    LAYER_NAME = 0x4241,
    LAYER_API_VERSION_100 = 100,
};

enum {
    TABLE_ENTRIES = sizeof(cl_icd_dispatch) / sizeof(void *)
};

cl_icd_dispatch below;

cl_int answer_query(const void *value, size_t size, size_t room, void *ret, size_t *ret_size)
{
    if (ret && room < size)
        return CL_INVALID_VALUE;
    if (ret && size)
        memcpy(ret, value, size);
    if (ret_size)
        *ret_size = size;
    return CL_SUCCESS;
}

EXPORT cl_int clGetLayerInfo(cl_uint name, size_t room, void *ret, size_t *ret_size)
{
    if (name == LAYER_API_VERSION)
        return answer_query(&(cl_uint){LAYER_API_VERSION_100}, sizeof(cl_uint), room, ret,
                            ret_size);
    if (name == LAYER_NAME)
        return answer_query("stackheat", sizeof("stackheat"), room, ret, ret_size);
    return CL_INVALID_VALUE;
}

/* `below` points into the loader, which must outlive a dlclose(): callbacks may be still to come,
 * and if it were loaded again it would be the second to call clInitLayer(). */
static void keep_loader(void)
{
    Dl_info loader;
    if (dladdr((void *)below.clGetPlatformIDs, &loader))
        dlopen(loader.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}

/* A second call gets an empty table, which passes everything through: a loader that has not
 * noticed our name twice in its list would otherwise have us call ourselves. */
EXPORT cl_int clInitLayer(cl_uint count, const cl_icd_dispatch *target, cl_uint *ret_count,
                          const cl_icd_dispatch **ret)
{
    static cl_icd_dispatch table, empty;
    static atomic_flag is_in_use;
    if (!target || !ret_count || !ret)
        return CL_INVALID_VALUE;
    *ret_count = count < TABLE_ENTRIES ? count : TABLE_ENTRIES;
    *ret = &empty;
    if (atomic_flag_test_and_set(&is_in_use))
        return CL_SUCCESS;
    memcpy(&below, target, *ret_count * sizeof(void *));
    keep_loader();
    calls_install(&table);
    queues_install(&table);
    commands_install(&table);
    transfers_install(&table);
    events_install(&table);
    extensions_install(&table);
    *ret = &table;
    return CL_SUCCESS;
}

/* What newer loaders call in its place. No property concerns us. */
EXPORT cl_int clInitLayerWithProperties(cl_uint count, const cl_icd_dispatch *target,
                                        cl_uint *ret_count, const cl_icd_dispatch **ret,
                                        const cl_ulong *properties)
{
    return clInitLayer(count, target, ret_count, ret);
}
