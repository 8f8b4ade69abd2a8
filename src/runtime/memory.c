#include "runtime/memory.h"

#include "base/macros.h"

static bool copy_within(uint64_t start, uint64_t length, const uint8_t *bytes, uint64_t address,
                        uint32_t size, void *ret)
{
    uint64_t offset = address - start;
    if (!bytes || offset > length || length - offset < size)
        return false;
    memcpy(ret, bytes + offset, size);
    return true;
}

static bool read_excerpts(struct walk *walk, uint64_t address, uint32_t size, void *ret)
{
    struct cursor excerpts = ((struct script_memory *)walk)->excerpts;
    while (cursor_left(&excerpts)) {
        struct walk_excerpt excerpt;
        cursor_copy(&excerpts, sizeof(excerpt), &excerpt);
        const uint8_t *bytes = cursor_bytes(&excerpts, excerpt.size);
        cursor_bytes(&excerpts, -excerpt.size % 8);
        if (copy_within(excerpt.address, excerpt.size, bytes, address, size, ret))
            return true;
    }
    return false;
}

static bool read_task(struct walk *walk, uint64_t address, uint32_t size, void *ret)
{
    struct script_memory *memory = (struct script_memory *)walk;
    struct memory_line *line = memory->lines;
    for (; line < memory->lines + ARRAY_SIZE(memory->lines); line++) {
        if (copy_within(line->address, line->size, line->bytes, address, size, ret))
            return true;
    }
    const uint64_t half = sizeof(line->bytes) / 2;
    if (size > half)
        return task_read_memory(memory->task, address, size, ret) == size;
    line = &memory->lines[memory->oldest_line++ % ARRAY_SIZE(memory->lines)];
    line->address = address - address % half;
    line->size = task_read_memory(memory->task, line->address, sizeof(line->bytes), line->bytes);
    return copy_within(line->address, line->size, line->bytes, address, size, ret);
}

void script_memory_of_task(struct task task, struct script_memory *ret)
{
    ret->walk = (struct walk){read_task};
    ret->task = task;
    ret->oldest_line = 0;
    for (size_t i = 0; i < ARRAY_SIZE(ret->lines); i++)
        ret->lines[i].address = ret->lines[i].size = 0;
}

void script_memory_of_excerpts(struct cursor excerpts, struct script_memory *ret)
{
    ret->walk = (struct walk){read_excerpts};
    ret->excerpts = excerpts;
}

bool script_read_bytes(struct walk *walk, uint64_t address, uint32_t size, struct buffer *ret)
{
    ret->size = 0;
    if (size && (!buffer_reserve(ret, size) || !walk->read(walk, address, size, ret->data))) {
        walk->failed = true;
        return false;
    }
    ret->size = size;
    return true;
}

bool script_holds_text(struct walk *walk, uint64_t address, const char *text)
{
    char found[64];
    size_t size = strlen(text) + 1;
    return size <= sizeof(found) && walk_read(walk, address, size, found) &&
           !memcmp(found, text, size);
}
