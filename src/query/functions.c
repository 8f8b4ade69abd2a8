#include "query/functions.h"

#include "base/cleanup.h"
#include "base/text.h"
#include "query/pattern.h"

/* Sums costs by name. A name that a stack holds several times counts once for it. */
struct tally {
    function_table *table;
    /* By name: its place in the table plus one, and the last row that counted for it plus one. */
    struct tally_slot {
        uint32_t place, row;
    } * slots;
    /* Places up to this one belong to earlier threads. */
    size_t first_place;
    uint32_t lead;
};

static void tally_deinit(struct tally *tally)
{
    free(tally->slots);
}

static struct error *tally_init(struct tally *tally, const struct query *query,
                                function_table *table)
{
    *tally = (struct tally){.table = table, .first_place = table->count};
    TRY_ALLOC(tally->slots = calloc(frame_name_count(&query->names), sizeof(*tally->slots)));
    return NULL;
}

static inline struct error *tally_add(struct tally *tally, uint32_t name, uint32_t row,
                                      double amount, bool is_self)
{
    struct tally_slot *slot = &tally->slots[name];
    if (slot->place <= tally->first_place) {
        TRY_ALLOC(vec_push(tally->table, (struct function_cost){name, tally->lead}));
        slot->place = tally->table->count;
    }
    struct function_cost *cost = &tally->table->items[slot->place - 1];
    cost->self += is_self ? amount : 0;
    cost->total += slot->row != row + 1 ? amount : 0;
    slot->row = row + 1;
    return NULL;
}

static struct error *tally_row(struct tally *tally, const struct query *query, uint32_t type,
                               uint32_t row)
{
    double amount = aggregate_amount(&query->aggregate, row, type);
    if (amount == 0)
        return NULL;
    /* A sample without a stack counts for frame 0, so that the selves add up to the whole. */
    uint32_t leaf = query->aggregate.rows.items[row].stack, id = leaf;
    do {
        struct stack stack = profile_stack(&query->profile, id);
        TRY(tally_add(tally, frame_name_id(&query->names, stack.frame), row, amount, id == leaf));
        id = stack.parent;
    } while (id);
    return NULL;
}

struct error *functions_sum(const struct query *query, uint32_t type, function_table *ret)
{
    CLEANUP(tally_deinit) struct tally tally = {0};
    TRY(tally_init(&tally, query, ret));
    for (uint32_t row = 0; row < query->aggregate.rows.count; row++) {
        aggregate_prefetch(&query->aggregate, row);
        TRY(tally_row(&tally, query, type, row));
    }
    return NULL;
}

/* The processes of a container count together. */
static uint32_t group_of(const struct query *query, uint32_t row)
{
    uint32_t lead = query->aggregate.rows.items[row].lead;
    while (query->aggregate.details & DETAIL_CONTAINER_FRAMES &&
           profile_stack(&query->profile, lead).parent)
        lead = profile_stack(&query->profile, lead).parent;
    return lead;
}

struct error *functions_by_lead(const struct query *query, uint32_t type, function_table *ret)
{
    CLEANUP(vec_deinit) VEC(uint64_t) order = {0};
    for (uint32_t row = 0; row < query->aggregate.rows.count; row++)
        TRY_ALLOC(vec_push(&order, key_pair(group_of(query, row), row)));
    vec_sort(&order, compare_leading_keys);

    CLEANUP(tally_deinit) struct tally tally = {0};
    TRY(tally_init(&tally, query, ret));
    VEC_FOREACH (key, &order) {
        if (*key >> 32 != tally.lead) {
            tally.lead = *key >> 32;
            tally.first_place = ret->count;
        }
        TRY(tally_row(&tally, query, type, (uint32_t)*key));
    }
    return NULL;
}

/* Marks the frames of the stacks that the filters kept. Leading frames are not among them. */
static struct error *find_used_frames(const struct query *query, bool *ret)
{
    AUTO_FREE bool *reached = calloc(query->profile.stacks.count, sizeof(*reached));
    TRY_ALLOC(reached);
    VEC_FOREACH (row, &query->aggregate.rows) {
        for (uint32_t id = row->stack; id && !reached[id];
             id = profile_stack(&query->profile, id).parent)
            reached[id] = ret[profile_stack(&query->profile, id).frame] = true;
    }
    return NULL;
}

static struct error *choose_by_name(const struct query *query, const bool *used, const char *wanted,
                                    bool *chosen)
{
    const struct profile *profile = &query->profile;
    CLEANUP(buffer_deinit) struct buffer shown = {0};
    for (uint32_t id = 0; id < query->names.of_frame.count; id++) {
        const struct frame *frame = profile_frame(profile, id);
        const char *bare =
            profile_string(profile, profile_function(profile, frame->function)->name);
        uint32_t name = frame_name_id(&query->names, id);
        if (!used[id] || !starts_with(wanted, bare))
            continue;
        shown.size = 0;
        frame_append_name(profile, *frame, false, &shown);
        chosen[name] |= !strcmp(wanted, bare) || !strcmp(wanted, buffer_string(&shown)) ||
                        !strcmp(wanted, frame_name_text(&query->names, name));
    }
    return buffer_check(&shown);
}

static struct error *choose_by_pattern(const struct query *query, const bool *used,
                                       const char *option, const char *wanted, bool *chosen)
{
    CLEANUP(pattern_deinit) struct pattern pattern = {0};
    TRY(pattern_add(&pattern, option, wanted));
    for (uint32_t id = 0; id < query->names.of_frame.count; id++) {
        bool match = false;
        if (used[id])
            TRY(pattern_matches(&pattern, &query->profile,
                                profile_frame(&query->profile, id)->function, &match));
        chosen[frame_name_id(&query->names, id)] |= match;
    }
    return NULL;
}

struct error *functions_choose(const struct query *query, const char *option, const char *wanted,
                               bool **ret)
{
    size_t count = frame_name_count(&query->names);
    AUTO_FREE bool *chosen = calloc(count, sizeof(*chosen));
    AUTO_FREE bool *used = calloc(query->names.of_frame.count, sizeof(*used));
    TRY_ALLOC(chosen && used);
    TRY(find_used_frames(query, used));
    TRY(choose_by_name(query, used, wanted, chosen));
    if (!memchr(chosen, true, count))
        TRY(choose_by_pattern(query, used, option, wanted, chosen));
    if (!memchr(chosen, true, count))
        return error_new("--%s: no function is called '%s' or matches it", option, wanted);
    *ret = STEAL(chosen);
    return NULL;
}

struct error *functions_related(const struct query *query, uint32_t type, const bool *chosen,
                                enum relation relation, function_table *ret,
                                struct function_cost *ret_chosen)
{
    CLEANUP(tally_deinit) struct tally tally = {0};
    TRY(tally_init(&tally, query, ret));
    *ret_chosen = (struct function_cost){0};
    for (uint32_t row = 0; row < query->aggregate.rows.count; row++) {
        double amount = aggregate_amount(&query->aggregate, row, type);
        uint32_t leaf = query->aggregate.rows.items[row].stack;
        if (amount == 0 || !leaf)
            continue;
        struct stack stack = profile_stack(&query->profile, leaf);
        uint32_t callee = frame_name_id(&query->names, stack.frame);
        bool holds_chosen = chosen[callee];
        ret_chosen->self += holds_chosen ? amount : 0;
        for (bool is_last_call = true; stack.parent; is_last_call = false) {
            stack = profile_stack(&query->profile, stack.parent);
            uint32_t caller = frame_name_id(&query->names, stack.frame);
            bool upwards = relation == RELATION_CALLERS;
            if (chosen[upwards ? callee : caller])
                TRY(tally_add(&tally, upwards ? caller : callee, row, amount, is_last_call));
            holds_chosen |= chosen[caller];
            callee = caller;
        }
        ret_chosen->total += holds_chosen ? amount : 0;
    }
    return NULL;
}
