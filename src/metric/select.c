/* Picks metrics by name or group. */
#include <string.h>

#include "base/cleanup.h"
#include "metric/set.h"

/* Fallbacks, and definitions that a later one has replaced, are not. */
static bool is_current(const struct metric_set *set, uint32_t id)
{
    return metric_find_exactly(set, set->metrics.items[id].name) == id;
}

const char *metric_next_group(const char *at, size_t *ret_size)
{
    at += strspn(at, "; ");
    *ret_size = strcspn(at, ";");
    return *at ? at : NULL;
}

bool metric_in_group(const struct metric *metric, const char *group)
{
    if (!strcasecmp(group, "all"))
        return true;
    if (!strcasecmp(group, "builtin"))
        return metric->scope == SCOPE_BUILT_IN;
    size_t size;
    for (const char *at = metric->groups; (at = metric_next_group(at, &size)); at += size) {
        if (size == strlen(group) && !strncasecmp(at, group, size))
            return true;
    }
    return false;
}

static struct error *pick(uint32_t id, metric_ids *picked)
{
    VEC_FOREACH (other, picked) {
        if (*other == id)
            return NULL;
    }
    TRY_ALLOC(vec_push(picked, id));
    return NULL;
}

static struct error *pick_group(const struct metric_set *set, const char *group, metric_ids *picked,
                                bool *ret_found)
{
    *ret_found = false;
    for (uint32_t id = 0; id < set->metrics.count; id++) {
        if (is_current(set, id) && metric_in_group(&set->metrics.items[id], group)) {
            TRY(pick(id, picked));
            *ret_found = true;
        }
    }
    return NULL;
}

static struct error *refuse(const struct metric_set *set, const char *name)
{
    VEC_FOREACH (metric, &set->metrics) {
        if (strcasestr(metric->name, name))
            return error_usage("there is no metric or group '%s'; did you mean '%s'?", name,
                               metric->name);
    }
    return error_usage("there is no metric or group '%s'; 'stackheat metrics --list' shows them",
                       name);
}

/* A name may hold commas, so the longest run of items that is one is taken. */
static size_t first_name_size(const struct metric_set *set, char *names)
{
    for (char *end = names + strlen(names); end; end = memrchr(names, ',', end - names)) {
        char kept = *end;
        *end = '\0';
        bool found = metric_find(set, names) != METRIC_NONE;
        *end = kept;
        if (found)
            return end - names;
    }
    return strcspn(names, ",");
}

struct error *metric_select(const struct metric_set *set, const char *names, metric_ids *ret)
{
    AUTO_FREE char *copy = strdup(names);
    TRY_ALLOC(copy);
    if (!copy[strspn(copy, ", ")])
        return error_usage("the list of metrics is empty");
    for (char *name = copy, *next; *(name += strspn(name, ", ")); name = next) {
        size_t size = first_name_size(set, name);
        next = name + size + (name[size] == ',');
        while (name[size - 1] == ' ' && size > 1)
            size--;
        name[size] = '\0';

        uint32_t id = metric_find_exactly(set, name);
        bool is_group = false;
        if (id == METRIC_NONE)
            TRY(pick_group(set, name, ret, &is_group));
        if (is_group)
            continue;
        if ((id = metric_find(set, name)) == METRIC_NONE)
            return refuse(set, name);
        TRY(pick(id, ret));
    }
    return NULL;
}

struct error *metric_select_default(const struct metric_set *set, metric_ids *ret)
{
    for (uint32_t id = 0; id < set->metrics.count; id++) {
        const struct metric *metric = &set->metrics.items[id];
        if (metric->scope != SCOPE_BUILT_IN && is_current(set, id))
            TRY_ALLOC(vec_push(ret, id));
    }
    bool found;
    return ret->count ? NULL : pick_group(set, "builtin", ret, &found);
}
