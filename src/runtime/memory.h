/* Lets a walker read another process from the recorder, or the excerpts that came with a walk. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "os/task.h"
#include "walk/walk.h"

/* Reads are cached, so use one for a single look. */
struct script_memory {
    struct walk walk;
    /* Private. Without a task, only the excerpts are read. */
    struct task task;
    struct cursor excerpts;
    unsigned oldest_line;
    struct memory_line {
        uint64_t address, size;
        uint8_t bytes[1024];
    } lines[6];
};

void script_memory_of_task(struct task task, struct script_memory *ret);
void script_memory_of_excerpts(struct cursor excerpts, struct script_memory *ret);

/* Replaces the contents of `ret`. False, with `failed` set, if they cannot all be read; a failed
 * allocation shows in the buffer too. */
bool script_read_bytes(struct walk *walk, uint64_t address, uint32_t size, struct buffer *ret);

/* Whether `text` and its NUL are at `address`. */
bool script_holds_text(struct walk *walk, uint64_t address, const char *text);
