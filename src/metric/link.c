/* Finds which metrics use which, and an order to evaluate them in. */
#include "base/buffer.h"
#include "base/cleanup.h"
#include "metric/set.h"

/* Whether the metric is made from a counter of its own name, as in `cycles=[cycles]/1e9`. */
static bool wraps_counter(const struct metric *metric)
{
    VEC_FOREACH (variable, &metric->formula.variables) {
        if (variable->kind == VARIABLE_BRACKETED && variable->name == metric->name)
            return true;
    }
    return false;
}

static uint32_t resolve(const struct metric_set *set, const struct metric *user,
                        const struct variable *variable)
{
    if (variable->kind != VARIABLE_NAME && variable->kind != VARIABLE_BRACKETED)
        return METRIC_NONE;
    uint32_t id = metric_find_in_scope(set, user->scope, variable->name);
    if (user->scope != SCOPE_BUILT_IN &&
        (id == METRIC_NONE || !set->metrics.items[id].formula.steps.count))
        id = metric_find_exactly(set, variable->name);
    if (id != METRIC_NONE && variable->kind == VARIABLE_BRACKETED &&
        (variable->name == user->name || wraps_counter(&set->metrics.items[id])))
        return METRIC_NONE;
    return id;
}

enum mark {
    UNSEEN,
    ON_PATH,
    ORDERED,
};

struct visit {
    uint32_t metric;
    /* The next of its references; after the last comes its fallback. */
    uint32_t next;
};

typedef VEC(struct visit) visit_path;

static struct error *name_cycle(const struct metric_set *set, const visit_path *path, uint32_t id)
{
    CLEANUP(buffer_deinit) struct buffer names = {0};
    const char *previous = NULL;
    VEC_FOREACH (visit, path) {
        const char *name = set->metrics.items[visit->metric].name;
        if ((previous || visit->metric == id) && name != previous) {
            buffer_printf(&names, "%s -> ", name);
            previous = name;
        }
    }
    const struct metric *metric = &set->metrics.items[id];
    return error_new("%s: the definitions form a cycle: %s%s", metric->file, buffer_string(&names),
                     metric->name);
}

static struct error *order_from(struct metric_set *set, uint32_t root, uint8_t *marks)
{
    CLEANUP(vec_deinit) visit_path path = {0};
    TRY_ALLOC(vec_push(&path, (struct visit){root}));
    while (path.count) {
        struct visit *visit = &path.items[path.count - 1];
        const struct metric *metric = &set->metrics.items[visit->metric];
        marks[visit->metric] = ON_PATH;
        if (visit->next > metric->references.count) {
            marks[visit->metric] = ORDERED;
            TRY_ALLOC(vec_push(&set->order, visit->metric));
            path.count--;
            continue;
        }
        uint32_t used = visit->next < metric->references.count
                            ? metric->references.items[visit->next]
                            : metric->fallback;
        visit->next++;
        if (used == METRIC_NONE || marks[used] == ORDERED)
            continue;
        if (marks[used] == ON_PATH)
            return name_cycle(set, &path, used);
        TRY_ALLOC(vec_push(&path, (struct visit){used}));
    }
    return NULL;
}

struct error *metric_set_link(struct metric_set *set)
{
    VEC_FOREACH (metric, &set->metrics) {
        metric->references.count = 0;
        VEC_FOREACH (variable, &metric->formula.variables)
            TRY_ALLOC(vec_push(&metric->references, resolve(set, metric, variable)));
    }
    AUTO_FREE uint8_t *marks = calloc(set->metrics.count + 1, 1);
    TRY_ALLOC(marks);
    set->order.count = 0;
    for (uint32_t id = 0; id < set->metrics.count; id++) {
        if (marks[id] == UNSEEN)
            TRY(order_from(set, id, marks));
    }
    return NULL;
}
