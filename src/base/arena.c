#include "base/arena.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"

enum {
    CHUNK_BYTES = 32 * 1024
};

struct arena_chunk {
    struct arena_chunk *previous;
    char bytes[];
};

void arena_deinit(struct arena *arena)
{
    for (struct arena_chunk *chunk = arena->chunks, *previous; chunk; chunk = previous) {
        previous = chunk->previous;
        free(chunk);
    }
    *arena = (struct arena){0};
}

void *arena_alloc(struct arena *arena, size_t size)
{
    if (size > SIZE_MAX / 2)
        return NULL;
    size = ALIGN_UP(MAX(size, 1), 8);
    if (size > arena->left) {
        size_t room = size > CHUNK_BYTES / 4 ? size : CHUNK_BYTES;
        struct arena_chunk *chunk = malloc(sizeof(*chunk) + room);
        if (!chunk)
            return NULL;
        chunk->previous = arena->chunks;
        arena->chunks = chunk;
        if (room == size)
            return chunk->bytes;
        arena->next = chunk->bytes;
        arena->left = room;
    }
    arena->next += size;
    arena->left -= size;
    return arena->next - size;
}

char *arena_copy(struct arena *arena, const void *bytes, size_t size)
{
    char *copy = arena_alloc(arena, size + 1);
    if (!copy)
        return NULL;
    if (size)
        memcpy(copy, bytes, size);
    copy[size] = '\0';
    return copy;
}
