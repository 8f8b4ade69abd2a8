#include "counter/libpfm.h"

#include <dlfcn.h>
/* It declares the kernel's structures itself, so linux/perf_event.h must stay out of this file. */
#include <perfmon/pfmlib_perf_event.h>

#include "base/macros.h"
#include "base/text.h"

/* Where version 4.13 differs from Intel's table. `config` replaces the event and its unit mask. */
static const struct correction {
    const char *name;
    uint64_t config, config1;
} corrections[] = {
    {"spr::TOPDOWN:BACKEND_BOUND_SLOTS:", 0x2a4},
    {"spr::TOPDOWN:BAD_SPEC_SLOTS:", 0x4a4},
    {"spr::TOPDOWN:BR_MISPREDICT_SLOTS:", 0x8a4},
    {"spr::TOPDOWN:MEMORY_BOUND_SLOTS:", 0x10a4},
    {"spr::INT_MISC:UNKNOWN_BRANCH_CYCLES:", 0x40ad, 0x7},
    {"spr::UOPS_RETIRED:MS:", 0x4c2, 0x8},
    {"spr::ARITH:IDIV_ACTIVE:", 0x10008b0},
    {"spr::EXE:AMX_BUSY:", 0x2b7},
    {"spr::MEM_TRANS_RETIRED:STORE_SAMPLE:", 0x2cd},
};

static __typeof__(pfm_get_os_event_encoding) *encode;

bool libpfm_loads(void)
{
    static bool tried;
    if (!tried) {
        tried = true;
        void *library = dlopen(LIBPFM_LIBRARY, RTLD_LAZY);
        __typeof__(pfm_initialize) *initialize = library ? dlsym(library, "pfm_initialize") : NULL;
        if (initialize && initialize() == PFM_SUCCESS)
            encode = dlsym(library, "pfm_get_os_event_encoding");
    }
    return encode;
}

bool libpfm_find(const struct pmu_list *pmus, const char *name, struct event_code *code)
{
    struct perf_event_attr attr = {0};
    AUTO_FREE char *full_name = NULL;
    pfm_perf_encode_arg_t request = {.attr = &attr, .fstr = &full_name, .size = sizeof(request)};
    /* The library would read only up to a comma. */
    if (strchr(name, ',') || !libpfm_loads() ||
        encode(name, PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT, &request) != PFM_SUCCESS ||
        attr.type < PERF_TYPE_RAW)
        return false;

    uint32_t index = 0;
    while (attr.type != PERF_TYPE_RAW && pmus->all.items[index].type != attr.type) {
        if (++index == pmus->all.count)
            return false;
    }
    /* "PMU::EVENT" names one box of a unit. */
    code->pmus = strstr(name, "::") ? (struct pmu_range){index, 1} : pmu_unit_at(pmus, index);
    code->type = EVENT_TYPE_OF_PMU;
    code->config[0] = attr.config;
    code->config[1] = attr.config1;
    code->config[2] = attr.config2;
    code->user_only = attr.exclude_kernel;
    code->kernel_only = attr.exclude_user;
    for (size_t i = 0; i < ARRAY_SIZE(corrections); i++) {
        if (starts_with(full_name, corrections[i].name)) {
            code->config[0] = (attr.config & ~UINT64_C(0xffff)) | corrections[i].config;
            code->config[1] = corrections[i].config1;
        }
    }
    return true;
}
