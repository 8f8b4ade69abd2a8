#include "objects.h"

#include "library.h"

enum {
    /* A program may never start its interpreter. After so many, only sampled allocations look. */
    EAGER_POLLS = 200000
};

static const struct object_source *const sources[] = {&python_objects, &ruby_objects};

/* A thread takes it while it asks. */
static const struct object_source *_Atomic awaited;
static _Atomic unsigned polls;

void objects_find(void)
{
    for (size_t i = 0; i < sizeof(sources) / sizeof(sources[0]) && !awaited; i++)
        awaited = sources[i]->find() ? sources[i] : NULL;
}

bool objects_poll(void)
{
    const struct object_source *source = awaited ? atomic_exchange(&awaited, NULL) : NULL;
    if (!source)
        return false;
    KEEP_ERRNO;
    if (source->ask_to_hook())
        return false;
    awaited = source;
    return polls < EAGER_POLLS && ++polls;
}
