#include "runtime/ruby_names.h"

#include "base/macros.h"
#include "runtime/interpreter.h"
#include "runtime/memory.h"
#include "walk/ruby.h"

/* A function has a row for each position at which its line or its events change. An index tells
 * those positions: first the count of rows up to each position, and from there on blocks of
 * bits. */
enum {
    COUNTED_POSITIONS = 54,
    COUNTS_IN_WORD = 9,
    COUNT_BITS = 7,
    COUNTS_BYTES = COUNTED_POSITIONS / COUNTS_IN_WORD * 8,
    BLOCK_POSITIONS = 512,
    BLOCK_HEAD_BYTES = 16,
    BLOCK_BYTES = BLOCK_HEAD_BYTES + BLOCK_POSITIONS / 8,
};

static bool read_text(struct walk *walk, const struct ruby_offsets *at, uint64_t object,
                      struct buffer *ret)
{
    struct walk_text text = ruby_text(walk, at, object);
    return !walk->failed &&
           script_read_bytes(walk, text.address, MIN(text.size, MAX_SCRIPT_NAME_BYTES), ret);
}

/* `before` is the count for the position before. */
static uint32_t count_rows_to(struct walk *walk, uint64_t index, uint64_t position, uint32_t before)
{
    if (position < COUNTED_POSITIONS)
        return walk_u64(walk, index + position / COUNTS_IN_WORD * 8) >>
                   (position % COUNTS_IN_WORD * COUNT_BITS) &
               ((1 << COUNT_BITS) - 1);
    uint64_t bit = position - COUNTED_POSITIONS;
    uint64_t block = index + COUNTS_BYTES + bit / BLOCK_POSITIONS * BLOCK_BYTES;
    return before +
           (walk_u8(walk, block + BLOCK_HEAD_BYTES + bit % BLOCK_POSITIONS / 8) >> bit % 8 & 1);
}

static struct error *read_lines(struct walk *walk, const struct ruby_offsets *at, uint64_t body,
                                struct function_text *ret)
{
    uint64_t rows = walk_u64(walk, body + at->body_rows);
    uint64_t index = walk_u64(walk, body + at->body_row_index);
    uint32_t count = walk_u32(walk, body + at->body_row_count);
    uint32_t size = walk_u32(walk, body + at->body_size);
    walk->failed |= size > MAX_LINE_TABLE_BYTES;
    for (uint32_t position = 0, done = 0; position < size && done < count && !walk->failed;
         position++) {
        uint32_t reached = count == 1 ? 1 : count_rows_to(walk, index, position, done);
        if (reached <= done || reached > count)
            continue;
        done = reached;
        int32_t line = (int32_t)walk_u32(walk, rows + (uint64_t)(done - 1) * at->row_size);
        TRY_ALLOC(vec_push(&ret->lines, (struct line_start){position, MAX(line, 0)}));
    }
    ret->has_lines = !walk->failed;
    return NULL;
}

struct error *ruby_describe(const struct interpreter *interpreter, struct walk *walk,
                            const struct walk_frame *frame, struct function_text *ret)
{
    const struct ruby_offsets *at = &interpreter->plan.ruby.at;
    uint64_t body = frame->code;
    if (frame->position == RUBY_IN_C) {
        ret->has_name = ret->has_lines = read_text(walk, at, frame->code, &ret->name);
        return NULL;
    }
    uint64_t file = ruby_file_of(walk, walk_u64(walk, body + at->body_path));
    ret->has_name = read_text(walk, at, walk_u64(walk, body + at->body_label), &ret->name) &&
                    read_text(walk, at, file, &ret->file);
    int32_t first_line = (int32_t)walk_u32(walk, body + at->body_first_line);
    ret->first_line = (uint32_t)MAX(first_line, 0) >> at->first_line_shift;
    return read_lines(walk, at, body, ret);
}
