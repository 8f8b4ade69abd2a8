/* Gives stacks to the waits that the bpf engine has timed and not copied.
 *
 * A wait that was chosen with a chance of one in N gives its site credit for N - 1 more of its own
 * length, which is an unbiased estimate of what was missed there. The time that was really missed
 * is known exactly, and a few times a second it is divided among the sites by their credit. */
#include "base/macros.h"
#include "record/wall_thread.h"

enum {
    /* How far back a lump looks for its like. */
    MERGE_REACH = 16
};

static bool are_alike(const struct stretch *a, const struct stretch *b)
{
    return a->count > 1 && b->count > 1 && a->state == b->state &&
           a->is_preemption == b->is_preemption && a->place.labels == b->place.labels;
}

struct error *lumps_add(struct wall_thread *thread, struct stretch lump)
{
    stretch_list *lumps = &thread->timeline.lumps;
    if (lump.amount_ns <= 0 || thread->is_paused)
        return NULL;
    for (size_t back = 1; back <= MIN(lumps->count, MERGE_REACH); back++) {
        struct stretch *like = &lumps->items[lumps->count - back];
        if (are_alike(like, &lump)) {
            like->end_ns = lump.end_ns;
            like->amount_ns += lump.amount_ns;
            like->count += lump.count;
            return NULL;
        }
    }
    TRY_ALLOC(vec_push(lumps, lump));
    return NULL;
}

static int64_t claim(const struct wait_site *site, const struct stretch *lump, bool in_any_range)
{
    bool suits = site->is_preemption == lump->is_preemption &&
                 (in_any_range || site->range == lump->place.range);
    return suits ? MAX(site->credit_ns, 0) : 0;
}

static int64_t sum_claims(const struct wall_thread *thread, const struct stretch *lump,
                          bool in_any_range)
{
    int64_t sum = 0;
    for (size_t i = 0; i < ARRAY_SIZE(thread->sites); i++)
        sum += claim(&thread->sites[i], lump, in_any_range);
    return sum;
}

/* Where no site has credit, a preemption has the CPU samples to go by, and a block those of its
 * own length. */
static struct error *share_out(struct wall *wall, struct wall_thread *thread, struct stretch lump)
{
    bool in_any_range = !sum_claims(thread, &lump, false);
    int64_t claims = sum_claims(thread, &lump, in_any_range);
    if (!claims)
        return stretch_add(wall, lump.is_preemption ? &thread->awake : &thread->unseen, lump);
    for (const struct wait_site *site = thread->sites; claims; site++) {
        int64_t claimed = claim(site, &lump, in_any_range);
        struct stretch part =
            stretch_split(&lump, (int64_t)((__int128)lump.amount_ns * claimed / claims));
        part.stack = site->stack;
        claims -= claimed;
        TRY(wall_record(wall, thread, part));
    }
    return NULL;
}

struct error *lumps_settle(struct wall *wall, struct wall_thread *thread)
{
    VEC_FOREACH (lump, &thread->timeline.lumps)
        TRY(share_out(wall, thread, *lump));
    thread->timeline.lumps.count = 0;
    for (size_t i = 0; i < ARRAY_SIZE(thread->sites); i++)
        thread->sites[i].credit_ns = 0;
    return NULL;
}
