#include "unwind/address_space.h"

struct error *address_space_map(struct address_space *space, struct mapping mapping)
{
    if (mapping.end <= mapping.start)
        return NULL;
    size_t count = space->mappings.count;
    TRY_ALLOC(vec_reserve(&space->mappings, count + 2));
    struct mapping *all = space->mappings.items;

    /* [first, end) are the mappings that it overlaps; what sticks out of them on either side
     * stays. */
    size_t end = count_keys_up_to(all, count, sizeof(*all), mapping.end - 1), first = end;
    while (first > 0 && all[first - 1].end > mapping.start)
        first--;
    struct mapping pieces[3];
    size_t piece_count = 0;
    if (first < end && all[first].start < mapping.start) {
        pieces[piece_count] = all[first];
        pieces[piece_count++].end = mapping.start;
    }
    pieces[piece_count++] = mapping;
    if (first < end && all[end - 1].end > mapping.end) {
        pieces[piece_count] = all[end - 1];
        pieces[piece_count++].start = mapping.end;
    }
    memmove(all + first + piece_count, all + end, (count - end) * sizeof(*all));
    memcpy(all + first, pieces, piece_count * sizeof(*all));
    space->mappings.count = first + piece_count + count - end;
    return NULL;
}

struct error *address_space_copy(const struct address_space *space, struct address_space *ret)
{
    ret->mappings.count = 0;
    VEC_FOREACH (mapping, &space->mappings)
        TRY_ALLOC(vec_push(&ret->mappings, *mapping));
    return NULL;
}

void address_space_deinit(struct address_space *space)
{
    vec_deinit(&space->mappings);
}
