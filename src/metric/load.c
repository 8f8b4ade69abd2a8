#include "metric/load.h"

#include "base/cleanup.h"
#include "base/macros.h"
#include "base/text.h"
#include "metric/definition_file.h"
#include "metric_assets.h"
#include "model/counter_names.h"

struct error *metric_set_describe_machine(struct metric_set *set, const struct run_info *run)
{
    set->constants.cpuid = set->constants.cpuid ?: run_info_fact(run, FACT_CPUID);
    /* Linux's formulas ask whether whole CPUs were counted. */
    const char *counted = run_info_fact(run, FACT_COUNTED);
    if (counted)
        TRY(constants_set(&set->constants, "core_wide", !strcmp(counted, "system"),
                          CONSTANT_FROM_MACHINE));
    VEC_FOREACH (fact, &run->facts) {
        if (starts_with(fact->key, FACT_CONSTANT_PREFIX))
            TRY(constants_set(&set->constants, fact->key + strlen(FACT_CONSTANT_PREFIX),
                              strtod(fact->value, NULL), CONSTANT_FROM_MACHINE));
    }
    return NULL;
}

/* The first character that is neither white space nor in a `#` comment. */
static const char *first_mark(const char *text)
{
    while (*(text += strspn(text, " \t\r\n")) == '#' && !starts_with(text, "#include"))
        text += strcspn(text, "\r\n");
    return text;
}

/* PerfSpect's list has an event on each line, with a comma or a semicolon after it. */
static bool lists_events(const char *line)
{
    size_t size = strcspn(line, " \t\r\n#");
    return size > 1 && (strchr(",;", line[size - 1]) || memmem(line, size, "/event=", 7));
}

struct error *metric_set_load(struct metric_set *set, const char *path, bool *ret_has_events)
{
    CLEANUP(buffer_deinit) struct buffer storage = {0};
    struct definition_file file;
    TRY(definition_file_read(path, &storage, &file));
    const char *first = first_mark(file.text);
    bool has_events = false;
    if (*first == '{' || *first == '[')
        TRY(load_json_definitions(set, &file, metric_set_new_scope(set), &has_events));
    else if (*first == '<' || *first == '#')
        TRY(load_rocprofiler_definitions(set, &file, metric_set_new_scope(set)));
    else if (!*first)
        return error_new("%s: the file is empty", path);
    else if (!(has_events = lists_events(first)))
        return definition_error(&file, first,
                                error_new("expected definitions of metrics, in JSON or in "
                                          "rocprofiler's XML, or a list of events"));
    if (ret_has_events)
        *ret_has_events = has_events;
    else if (has_events)
        return error_new("%s: the file describes events, and defines no metric", path);
    return NULL;
}

struct error *metric_set_load_built_in(struct metric_set *set)
{
#define BUILT_IN(name)                                                                             \
    {                                                                                              \
        "built-in " #name, name##_json, sizeof(name##_json) - 1                                    \
    }
    /* Of two definitions of one name, the earlier is tried first. */
    static const struct definition_file files[] = {
        BUILT_IN(software),
        BUILT_IN(hardware),
        BUILT_IN(intel_sapphire_rapids),
        BUILT_IN(intel_xeon_4_5_memory),
        BUILT_IN(intel_xeon_6_memory),
        BUILT_IN(intel_ice_lake),
        BUILT_IN(intel_sierra_forest),
        BUILT_IN(amd_zen),
        BUILT_IN(amd_zen_4),
        BUILT_IN(amd_zen_5),
        BUILT_IN(arm_neoverse),
        BUILT_IN(arm_neoverse_n3_v3),
        BUILT_IN(arm_neoverse_n2_v2),
        BUILT_IN(arm_neoverse_v1),
        BUILT_IN(arm_neoverse_n1),
        BUILT_IN(topdown_remainders),
        BUILT_IN(generic_caches),

    };
    for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
        bool has_events;
        TRY(load_json_definitions(set, &files[i], SCOPE_BUILT_IN, &has_events));
    }
    return NULL;
}
