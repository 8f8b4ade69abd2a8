#include "query/waits.h"

#include "base/cleanup.h"
#include "base/macros.h"
#include "base/text.h"

static const struct function *function_of(const struct profile *profile, uint32_t stack)
{
    uint32_t frame = profile_stack(profile, stack).frame;
    return profile_function(profile, profile_frame(profile, frame)->function);
}

/* Every wait passes through these, so they do not tell one from another. */
static bool is_plumbing(const struct profile *profile, const struct function *function)
{
    static const char *const libraries[] = {"libc.so", "libc-", "libpthread", "libstdc++",
                                            "libc++",  "ld-",   "libgcc_s"};
    const char *file =
        path_base(profile_string(profile, profile_binary(profile, function->binary)->path));
    for (size_t i = 0; i < ARRAY_SIZE(libraries); i++) {
        if (starts_with(file, libraries[i]))
            return true;
    }
    const char *name = profile_string(profile, function->name);
    return function->kind == FRAME_KERNEL || starts_with(name, "std::") ||
           starts_with(name, "__gthread");
}

/* A whole kernel stack always ends in the scheduler. Its system call says more, or failing that
 * the last function before the scheduler. */
static uint32_t find_cause(const struct profile *profile, uint32_t leaf)
{
    uint32_t cause = 0;
    for (uint32_t id = leaf; id && function_of(profile, id)->kind == FRAME_KERNEL;
         id = profile_stack(profile, id).parent) {
        const char *name = profile_string(profile, function_of(profile, id)->name);
        if (strstr(name, "sys_") && !strstr(name, "sys_call"))
            return id;
        cause = cause || strstr(name, "schedule") ? cause : id;
    }
    return cause ?: leaf;
}

static struct wait_place place_of(const struct query *query, uint32_t leaf)
{
    const struct profile *profile = &query->profile;
    uint32_t caller = leaf = find_cause(profile, leaf);
    while (caller && is_plumbing(profile, function_of(profile, caller)))
        caller = profile_stack(profile, caller).parent;
    return (struct wait_place){
        frame_name_id(&query->names, profile_stack(profile, caller ?: leaf).frame),
        frame_name_id(&query->names, profile_stack(profile, leaf).frame)};
}

static bool is_complete(const struct profile *profile, uint32_t stack)
{
    while (profile_stack(profile, stack).parent)
        stack = profile_stack(profile, stack).parent;
    return stack && function_of(profile, stack)->kind != FRAME_MARKER;
}

static int compare_places(const void *left, const void *right)
{
    const struct wait_place *a = left, *b = right;
    return COMPARE(b->amount, a->amount) ?: COMPARE(a->caller, b->caller);
}

struct error *waits_sum(const struct query *query, struct waits *ret)
{
    uint32_t type;
    if (!query_find_value(query, VALUE_WALL_TIME, &type))
        return NULL;
    CLEANUP(map_deinit) struct map known = {0};
    for (size_t i = 0; i < query->aggregate.rows.count; i++) {
        const struct aggregate_row *row = &query->aggregate.rows.items[i];
        double amount = aggregate_amount(&query->aggregate, i, type);
        if (amount == 0)
            continue;
        enum thread_state state = profile_state(&query->profile, row->labels);
        ret->total += amount;
        ret->complete += is_complete(&query->profile, row->stack) ? amount : 0;
        if (state < STATE_COUNT)
            ret->by_state[state] += amount;
        if (state != STATE_BLOCKED)
            continue;
        struct wait_place place = place_of(query, row->stack);
        uint64_t key = key_pair(place.caller, place.leaf);
        if (map_get(&known, key) == MAP_ABSENT)
            TRY_ALLOC(map_put(&known, key, ret->places.count) && vec_push(&ret->places, place));
        ret->places.items[map_get(&known, key)].amount += amount;
    }
    vec_sort(&ret->places, compare_places);
    return NULL;
}
