#include "counter/pmu.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <linux/perf_event.h>

#include "base/macros.h"
#include "base/text.h"

#define DEVICES "/sys/bus/event_source/devices"

static struct error *add_pmu(const char *name, struct pmu_list *pmus)
{
    struct pmu pmu = {.kind = PMU_OTHER};
    int64_t type = sysfile_number(-1, DEVICES "/%s/type", name);
    if (type < 0 || type == PERF_TYPE_SOFTWARE || strlen(name) >= sizeof(pmu.name))
        return NULL;
    pmu.type = type;
    memcpy(pmu.name, name, strlen(name));
    CLEANUP(buffer_deinit) struct buffer cpus = {0};
    if (sysfile_read(&cpus, DEVICES "/%s/cpus", name) || !strcmp(name, "cpu"))
        pmu.kind = PMU_CORE;
    else if (sysfile_read(&cpus, DEVICES "/%s/cpumask", name))
        pmu.kind = PMU_UNCORE;
    /* All its CPUs are offline, or a guest has been given none of that kind. */
    if (pmu.kind != PMU_OTHER && !cpus.size && strcmp(name, "cpu") != 0)
        return NULL;
    pmus->lists_core |= pmu.kind == PMU_CORE;
    TRY_ALLOC(vec_push(&pmus->all, pmu));
    return sysfile_parse_ranges(buffer_string(&cpus), &pmus->all.items[pmus->all.count - 1].cpus);
}

/* Of "uncore_imc" in "uncore_imc_12". */
static size_t unit_length(const char *name)
{
    const char *last = strrchr(name, '_');
    return last && last[1] && !last[1 + strspn(last + 1, "0123456789")] ? (size_t)(last - name)
                                                                        : strlen(name);
}

static int compare_pmus(const void *left, const void *right)
{
    const struct pmu *a = left, *b = right;
    if (a->kind != b->kind)
        return COMPARE(a->kind, b->kind);
    /* Intel's big cores have the raw type. */
    if ((a->type == PERF_TYPE_RAW) != (b->type == PERF_TYPE_RAW))
        return a->type == PERF_TYPE_RAW ? -1 : 1;
    return strverscmp(a->name, b->name);
}

struct error *pmu_list_read(struct pmu_list *ret)
{
    AUTO(closedir) DIR *folder = opendir(DEVICES);
    for (struct dirent *entry; folder && (entry = readdir(folder));)
        TRY(add_pmu(entry->d_name, ret));
    TRY_ALLOC(ret->lists_core || vec_push(&ret->all, (struct pmu){"cpu", PERF_TYPE_RAW, PMU_CORE}));
    TRY_ALLOC(vec_push(&ret->all, (struct pmu){"software", PERF_TYPE_SOFTWARE, PMU_SOFTWARE}));
    vec_sort(&ret->all, compare_pmus);
    return NULL;
}

void pmu_list_deinit(struct pmu_list *pmus)
{
    VEC_FOREACH (pmu, &pmus->all)
        vec_deinit(&pmu->cpus);
    vec_deinit(&pmus->all);
}

struct pmu_range pmu_range_of_kind(const struct pmu_list *pmus, enum pmu_kind kind)
{
    struct pmu_range range = {0};
    VEC_FOREACH (pmu, &pmus->all) {
        range.first += pmu->kind < kind;
        range.count += pmu->kind == kind;
    }
    return range;
}

struct pmu_range pmu_unit_at(const struct pmu_list *pmus, uint32_t index)
{
    const struct pmu *first = &pmus->all.items[index];
    size_t length = unit_length(first->name);
    struct pmu_range range = {index, 1};
    while (index + range.count < pmus->all.count && first[range.count].kind == first->kind &&
           unit_length(first[range.count].name) == length &&
           !memcmp(first[range.count].name, first->name, length))
        range.count++;
    return range;
}

struct pmu_range pmu_find(const struct pmu_list *pmus, const char *name)
{
    static const char *const prefixes[] = {"", "uncore_", "amd_"};
    if (!strcmp(name, "cpu") || !strcmp(name, "default_core"))
        return pmu_unit_at(pmus, 0);
    for (uint32_t index = 0; index < pmus->all.count; index++) {
        for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++) {
            const char *own = pmus->all.items[index].name;
            if (!starts_with(own, prefixes[i]))
                continue;
            own += strlen(prefixes[i]);
            if (unit_length(own) == strlen(name) && !strncasecmp(own, name, strlen(name)))
                return pmu_unit_at(pmus, index);
            if (!strcasecmp(own, name))
                return (struct pmu_range){index, 1};
        }
    }
    return (struct pmu_range){0};
}

/* 0 for "config", 1 for "config1", 2 for "config2", else -1. */
static int config_index(const char *text, size_t length)
{
    if (!starts_with(text, "config") || length > 7)
        return -1;
    return length == 6 ? 0 : text[6] == '1' || text[6] == '2' ? text[6] - '0' : -1;
}

struct error *pmu_set_field(const struct pmu_list *pmus, const char *field, uint64_t value,
                            struct event_code *code)
{
    int word = config_index(field, strlen(field));
    if (word >= 0) {
        code->config[word] = value;
        return NULL;
    }
    /* The file reads "config:0-7,32-35": the value's bits go there, lowest first. */
    const char *name = event_pmu(pmus, code)->name;
    CLEANUP(buffer_deinit) struct buffer format = {0};
    const char *colon =
        !strchr(field, '/') && sysfile_read(&format, DEVICES "/%s/format/%s", name, field)
            ? strchr(format.data, ':')
            : NULL;
    if (!colon || (word = config_index(format.data, colon - format.data)) < 0) {
        struct error *error = error_new("the PMU %s has no field '%s' here", name, field);
        if (error != &error_no_memory)
            error->errnum = ENOENT;
        return error;
    }
    CLEANUP(vec_deinit) id_list bits = {0};
    TRY(sysfile_parse_ranges(colon + 1, &bits));
    if (bits.count < 64 && value >> bits.count)
        return error_new("0x%" PRIx64 " does not fit the %zu bits of '%s' on the PMU %s", value,
                         bits.count, field, name);
    VEC_FOREACH (bit, &bits) {
        uint64_t mask = UINT64_C(1) << (*bit & 63);
        code->config[word] = value & 1 ? code->config[word] | mask : code->config[word] & ~mask;
        value >>= 1;
    }
    return NULL;
}

bool pmu_find_event(const struct pmu_list *pmus, const char *name, struct event_code *code,
                    struct buffer *ret_terms)
{
    char file[NAME_MAX];
    if (strpbrk(name, "/.") || snprintf(file, sizeof(file), "%s", name) >= (int)sizeof(file))
        return false;
    const char *pmu = event_pmu(pmus, code)->name;
    if (!sysfile_read(ret_terms, DEVICES "/%s/events/%s", pmu, file)) {
        for (char *at = file; *at; at++)
            *at = (char)tolower((uint8_t)*at);
        if (!sysfile_read(ret_terms, DEVICES "/%s/events/%s", pmu, file))
            return false;
    }
    CLEANUP(buffer_deinit) struct buffer text = {0};
    if (sysfile_read(&text, DEVICES "/%s/events/%s.scale", pmu, file))
        code->scale = strtod(text.data, NULL);
    if (sysfile_read(&text, DEVICES "/%s/events/%s.unit", pmu, file))
        snprintf(code->unit, sizeof(code->unit), "%s", text.data);
    return true;
}

bool event_code_equals(const struct event_code *a, const struct event_code *b)
{
    return a->type == b->type && !memcmp(a->config, b->config, sizeof(a->config)) &&
           a->user_only == b->user_only && a->kernel_only == b->kernel_only;
}
