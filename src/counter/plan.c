#include "counter/plan.h"

#include <errno.h>

#include "base/macros.h"

enum {
    /* No processor has more counters that can count instructions. */
    MAX_PROBED_COUNTERS = 12,
    /* A count of 0 is believed only if it comes this often. */
    STUCK_TRIES = 3,
};

void plan_deinit(struct plan *plan)
{
    VEC_FOREACH (planned, &plan->groups)
        vec_deinit(&planned->names);
    vec_deinit(&plan->groups);
}

static int try_for_stuck(const struct plan *plan, const struct group *group, uint32_t *ret_stuck)
{
    int errnum, tries = 0;
    do
        errnum = group_try(group, &plan->catalog->pmus, ret_stuck);
    while (!errnum && *ret_stuck && ++tries < STUCK_TRIES);
    return errnum;
}

void plan_probe_counters(struct plan *plan, const struct event_code *instructions)
{
    struct group group = {instructions->pmus, MAX_PROBED_COUNTERS};
    for (uint32_t i = 0; i < group.count; i++)
        group.events[i] = *instructions;
    uint32_t stuck = 0;
    while (group.count && try_for_stuck(plan, &group, &stuck))
        group.count--;
    plan->counters = group.count - stuck;
    if (stuck && stuck < group.count)
        plan->core_limit = group.count - stuck;
}

/* Whether any work at all makes it count. */
static bool always_counts(const struct plan *plan, const struct event_code *code)
{
    return event_is_topdown_slots(plan->catalog, code) ||
           (code->type == PERF_TYPE_HARDWARE && (code->config[0] == PERF_COUNT_HW_CPU_CYCLES ||
                                                 code->config[0] == PERF_COUNT_HW_INSTRUCTIONS ||
                                                 code->config[0] == PERF_COUNT_HW_REF_CPU_CYCLES));
}

static int try_alone(const struct plan *plan, const struct event_code *code, uint32_t *ret_stuck)
{
    struct group group = {code->pmus};
    group_add(&group, plan->catalog, code);
    return ret_stuck ? try_for_stuck(plan, &group, ret_stuck)
                     : group_try(&group, &plan->catalog->pmus, NULL);
}

const char *plan_check_event(const struct plan *plan, const struct event_code *code)
{
    uint32_t stuck = 0;
    int errnum = try_alone(plan, code, always_counts(plan, code) ? &stuck : NULL);
    /* An older kernel offers a guest the fractions even if it lacks their register. */
    if (!errnum && event_is_topdown_fraction(plan->catalog, code)) {
        struct event_code retiring = event_topdown_retiring(code);
        errnum = try_alone(plan, &retiring, &stuck);
    }
    switch (errnum) {
    case 0:
        return stuck ? "it opens but does not count, as when a hypervisor withholds it" : NULL;
    case EACCES:
    case EPERM:
        return "this user may not count it; run with sudo";
    case EBUSY:
        return "others hold every counter that could count it";
    case EMFILE:
        return "no descriptor is left for it; raise 'ulimit -n'";
    default:
        return "this processor does not offer it";
    }
}

static bool same_pmus(struct pmu_range a, struct pmu_range b)
{
    return a.first == b.first && a.count == b.count;
}

/* False if `group` would have too many events; `*ret` is the group with them. */
static bool extend(const struct plan *plan, const struct group *group,
                   const struct named_event *events, size_t count, struct group *ret)
{
    *ret = *group;
    for (size_t i = 0; i < count; i++) {
        if (!group_add(ret, plan->catalog, &events[i].code))
            return false;
    }
    return !plan->core_limit || ret->count <= MAX(plan->core_limit, 2) ||
           plan->catalog->pmus.all.items[group->pmus.first].kind != PMU_CORE;
}

/* The events that surely take a general counter. The others may have one of their own. */
static uint32_t general_events(const struct plan *plan, const struct group *group)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < group->count; i++)
        count += !always_counts(plan, &group->events[i]) &&
                 !event_is_topdown_fraction(plan->catalog, &group->events[i]);
    return count;
}

static bool fits(const struct plan *plan, const struct group *group)
{
    const struct pmu_list *pmus = &plan->catalog->pmus;
    return pmus->all.items[group->pmus.first].kind == PMU_SOFTWARE || !group_try(group, pmus, NULL);
}

static bool try_to_grow(const struct plan *plan, struct planned_group *planned,
                        const struct group *larger)
{
    uint32_t added = general_events(plan, larger) - general_events(plan, &planned->group);
    if (planned->refused_at && added >= planned->refused_at)
        return false;
    if (!fits(plan, larger)) {
        planned->refused_at = added ? added : planned->refused_at;
        return false;
    }
    planned->group = *larger;
    planned->refused_at -= planned->refused_at ? added : 0;
    return true;
}

/* Prefers the group that lacks the fewest of the events. */
static struct planned_group *find_room(struct plan *plan, const struct named_event *events,
                                       size_t count)
{
    for (size_t lacking = 0; lacking <= count + 1; lacking++) {
        VEC_FOREACH (planned, &plan->groups) {
            struct group larger;
            if (same_pmus(planned->group.pmus, events->code.pmus) &&
                extend(plan, &planned->group, events, count, &larger) &&
                larger.count - planned->group.count == lacking &&
                (!lacking || try_to_grow(plan, planned, &larger)))
                return planned;
        }
    }
    return NULL;
}

static struct error *add_names(struct planned_group *planned, const struct named_event *events,
                               size_t count)
{
    for (size_t i = 0; i < count; i++) {
        bool known = false;
        VEC_FOREACH (named, &planned->names)
            known |= !strcmp(named->name, events[i].name);
        TRY_ALLOC(known || vec_push(&planned->names, events[i]));
    }
    return NULL;
}

/* Places events of the same PMUs in one group, if any can hold them all. */
static struct error *place_together(struct plan *plan, const struct named_event *events,
                                    size_t count, bool *ret_placed)
{
    struct planned_group fresh = {0};
    *ret_placed = extend(plan, &(struct group){events->code.pmus}, events, count, &fresh.group);
    struct planned_group *planned = *ret_placed ? find_room(plan, events, count) : NULL;
    if (!planned) {
        *ret_placed = count == 1 || (*ret_placed && fits(plan, &fresh.group));
        if (!*ret_placed)
            return NULL;
        TRY_ALLOC(vec_push(&plan->groups, fresh));
        planned = &plan->groups.items[plan->groups.count - 1];
    }
    return add_names(planned, events, count);
}

/* Moves the events that `belongs` with `model` to the front, and counts them. */
static size_t gather(const struct plan *plan, struct named_event *events, size_t count,
                     bool (*belongs)(const struct plan *plan, const struct event_code *code,
                                     const struct event_code *model))
{
    struct event_code model = events->code;
    size_t gathered = 0;
    for (size_t i = 0; i < count; i++) {
        struct named_event event = events[i];
        if (belongs(plan, &event.code, &model)) {
            events[i] = events[gathered];
            events[gathered++] = event;
        }
    }
    return gathered;
}

static bool shares_pmus(const struct plan *plan, const struct event_code *code,
                        const struct event_code *model)
{
    return same_pmus(code->pmus, model->pmus);
}

static bool is_topdown(const struct plan *plan, const struct event_code *code,
                       const struct event_code *model)
{
    return event_is_topdown_slots(plan->catalog, code) ||
           event_is_topdown_fraction(plan->catalog, code);
}

static struct error *place(struct plan *plan, struct named_event *events, size_t count)
{
    bool placed;
    TRY(place_together(plan, events, count, &placed));
    if (placed)
        return NULL;
    /* The top-down fractions are shares of one count of slots, so they part last. */
    size_t topdown = gather(plan, events, count, is_topdown);
    if (topdown && topdown < count) {
        TRY(place(plan, events, topdown));
        return place(plan, events + topdown, count - topdown);
    }
    for (size_t i = 0; i < count; i++)
        TRY(place_together(plan, &events[i], 1, &placed));
    return NULL;
}

/* A ratio with an event that only one kind of core has must take the others from that kind too. */
static void narrow_to_one_core_kind(const struct plan *plan, struct named_event *events,
                                    size_t count)
{
    struct pmu_range cores = pmu_range_of_kind(&plan->catalog->pmus, PMU_CORE);
    for (size_t i = 0; i < count; i++) {
        struct pmu_range kind = events[i].code.pmus;
        for (size_t j = 0; kind.first < cores.count && kind.count < cores.count && j < count; j++) {
            if (same_pmus(events[j].code.pmus, cores))
                events[j].code.pmus = kind;
        }
    }
}

struct error *plan_add(struct plan *plan, struct named_event *events, size_t count)
{
    narrow_to_one_core_kind(plan, events, count);
    for (size_t alike; count; events += alike, count -= alike) {
        alike = gather(plan, events, count, shares_pmus);
        TRY(place(plan, events, alike));
    }
    return NULL;
}
