#include "counter/demand.h"

#include <errno.h>

#include "counter/figure.h"
#include "counter/generic.h"
#include "model/counter_names.h"

enum {
    /* A recording holds a limited number of facts. */
    MAX_MISSING_FACTS = 160
};

/* Another name under which a figure is wanted, such as "cs". */
struct synonym {
    const char *name;
    enum figure figure;
};

void demand_deinit(struct demand *demand)
{
    supply_deinit(&demand->supply);
    run_info_deinit(&demand->facts);
    intern_table_deinit(&demand->names);
    vec_deinit(&demand->synonyms);
}

/* Without the kernel's side a fault is seen only in user mode and a switch not at all, and on a CPU
 * the clock runs also while it idles. /proc knows better then. */
static bool prefers_event(const struct demand *demand, enum target_kind target, enum figure figure)
{
    if (demand->supply.no_events)
        return false;
    if (figure == FIGURE_CPU_TIME)
        return target_is_tasks(target);
    return figure >= FIGURE_CONTEXT_SWITCHES && figure <= FIGURE_MAJOR_FAULTS &&
           demand->supply.access.kernel;
}

struct error *demand_add_figures(struct demand *demand, enum target_kind target)
{
    for (enum figure figure = 0; figure < FIGURE_COUNT; figure++) {
        if (!prefers_event(demand, target, figure))
            continue;
        struct offer offer;
        TRY(supply_find(&demand->supply, figure_kinds[figure].name, &offer));
        TRY(plan_add(&demand->supply.plan,
                     &(struct named_event){figure_kinds[figure].name, offer.code}, 1));
        demand->metered |= FIGURE_BIT(figure);
    }
    return NULL;
}

/* By its own name or another of the same software event; FIGURE_COUNT if it is none. */
static enum figure find_figure(const char *spelling)
{
    uint32_t type, own_type;
    uint64_t config, own_config;
    bool is_generic = generic_event_find(spelling, &type, &config);
    if (is_generic && event_is_clock(type, config))
        return FIGURE_CPU_TIME;
    enum figure figure = 0;
    for (; figure < FIGURE_COUNT; figure++) {
        const char *name = figure_kinds[figure].name;
        if (!strcasecmp(spelling, name) ||
            (is_generic && generic_event_find(name, &own_type, &own_config) && own_type == type &&
             own_config == config))
            break;
    }
    return figure;
}

bool demand_can_be_met(struct demand *demand, const char *spelling)
{
    enum figure figure = find_figure(spelling);
    if (figure != FIGURE_COUNT)
        return figure != FIGURE_MIGRATIONS || demand->metered & FIGURE_BIT(figure);
    struct offer offer;
    struct error *error = supply_find(&demand->supply, spelling, &offer);
    error_free(error);
    return !error && !offer.problem;
}

static struct error *note_missing(struct demand *demand, const char *name, const char *problem)
{
    if (problem == demand->supply.no_hardware)
        return NULL;
    CLEANUP(buffer_deinit) struct buffer key = {0};
    buffer_printf(&key, FACT_MISSING_PREFIX "%s", name);
    TRY(buffer_check(&key));
    if (run_info_fact(&demand->facts, buffer_string(&key)) ||
        demand->missing_facts++ >= MAX_MISSING_FACTS)
        return NULL;
    return run_info_set_fact(&demand->facts, buffer_string(&key), problem);
}

static struct error *want_figure(struct demand *demand, const char *name, enum figure figure)
{
    bool known = !strcmp(name, figure_kinds[figure].name);
    VEC_FOREACH (synonym, &demand->synonyms)
        known |= synonym->name == name;
    TRY_ALLOC(known || vec_push(&demand->synonyms, (struct synonym){name, figure}));
    return NULL;
}

struct error *demand_add(struct demand *demand, const struct counter_need *needs, size_t count)
{
    CLEANUP(vec_deinit) VEC(struct named_event) events = {0};
    for (const struct counter_need *need = needs; need < needs + count; need++) {
        uint32_t id;
        TRY(intern(&demand->names, need->name, strlen(need->name), &id));
        const char *name = intern_get(&demand->names, id), *spelling = need->encoding ?: name;
        enum figure figure = find_figure(spelling);
        struct offer offer;
        if (figure != FIGURE_COUNT) {
            TRY(want_figure(demand, name, figure));
            continue;
        }
        TRY(supply_find(&demand->supply, spelling, &offer));
        if (offer.problem)
            TRY(note_missing(demand, name, offer.problem));
        else
            TRY_ALLOC(vec_push(&events, (struct named_event){name, offer.code}));
    }
    return plan_add(&demand->supply.plan, events.items, events.count);
}

static struct error *explain_groups(struct demand *demand, const int *refusals)
{
    const struct supply *supply = &demand->supply;
    for (size_t i = 0; i < supply->plan.groups.count; i++) {
        const struct planned_group *planned = &supply->plan.groups.items[i];
        int refusal = refusals[i];
        if (!refusal && !supply->access.kernel &&
            event_pmu(&supply->catalog.pmus, &planned->names.items->code)->kind == PMU_CORE)
            TRY(run_info_warn(&demand->facts,
                              "hardware events are counted in user mode only: this user may not "
                              "count in the kernel. Run with sudo to include it"));
        const char *problem = refusal == EACCES || refusal == EPERM
                                  ? "the process is another user's, or has gained privileges; run "
                                    "with sudo"
                                  : strerror(refusal);
        VEC_FOREACH (named, &planned->names) {
            if (refusal && find_figure(named->name) == FIGURE_COUNT)
                TRY(note_missing(demand, named->name, problem));
        }
    }
    return NULL;
}

struct error *demand_explain(struct demand *demand, const int *refusals, uint64_t gauged)
{
    TRY(explain_groups(demand, refusals));
    for (enum figure figure = 0; figure < FIGURE_COUNT; figure++) {
        if ((demand->metered | gauged) & FIGURE_BIT(figure))
            continue;
        TRY(note_missing(demand, figure_kinds[figure].name, figure_kinds[figure].absence));
        VEC_FOREACH (synonym, &demand->synonyms) {
            if (synonym->figure == figure)
                TRY(note_missing(demand, synonym->name, figure_kinds[figure].absence));
        }
    }
    return NULL;
}

struct error *demand_add_synonyms(const struct demand *demand, struct readings *readings)
{
    size_t count = readings->all.count;
    VEC_FOREACH (synonym, &demand->synonyms) {
        for (size_t i = 0; i < count; i++) {
            struct reading copy = readings->all.items[i];
            if (copy.name != figure_kinds[synonym->figure].name)
                continue;
            copy.name = synonym->name;
            TRY_ALLOC(vec_push(&readings->all, copy));
        }
    }
    return NULL;
}
