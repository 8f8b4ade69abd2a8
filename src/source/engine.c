#include "source/engine.h"

struct error *engines_drain(struct engine *const *engines, size_t count, int64_t until_ns,
                            pending_records *pending, struct engine **current)
{
    pending->count = 0;
    for (size_t i = 0; i < count; i++) {
        size_t first = pending->count;
        if (engines[i])
            TRY(engines[i]->kind->collect(engines[i], until_ns, pending));
        while (first < pending->count)
            pending->items[first++].engine = i;
    }
    TRY_ALLOC(pending_sort(pending));
    VEC_FOREACH (record, pending) {
        *current = engines[record->engine];
        TRY((*current)->kind->deliver(*current, record));
    }
    *current = NULL;
    for (size_t i = 0; i < count; i++) {
        if (engines[i])
            engines[i]->kind->release(engines[i], until_ns);
    }
    return NULL;
}
