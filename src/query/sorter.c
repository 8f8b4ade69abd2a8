#include "query/sorter.h"

#include "base/cleanup.h"
#include "base/cursor.h"
#include "base/macros.h"
#include "base/zigzag.h"

enum {
    RUN_BYTES = 2 << 20,
    WINDOW_BYTES = 4 << 10,
    MAX_PACKED_ROW_BYTES = MAX_SORTED_CELLS * MAX_VARINT_BYTES,
};

struct sorted_run {
    /* In the file. `offset` is how far it has been read. */
    uint64_t start, end, offset;
    /* What has been read and not unpacked. */
    struct cursor unread;
    int64_t row[MAX_SORTED_CELLS];
    uint8_t window[WINDOW_BYTES];
};

void sorter_deinit(struct sorter *sorter)
{
    buffer_deinit(&sorter->rows);
    spill_deinit(&sorter->spill);
    vec_deinit(&sorter->runs);
    vec_deinit(&sorter->heap);
    *sorter = (struct sorter){.width = sorter->width};
}

static int compare_rows(const void *left, const void *right, void *context)
{
    const int64_t *a = left, *b = right;
    const struct sorter *sorter = context;
    for (size_t i = 0; i < sorter->width; i++) {
        if (a[i] != b[i])
            return a[i] < b[i] ? -1 : 1;
    }
    return 0;
}

/* Rows mostly arrive in order, which is much cheaper to check than to bring about. */
static void sort_rows(struct sorter *sorter)
{
    char *rows = sorter->rows.data;
    size_t size = sorter->width * sizeof(int64_t), at = size;
    while (at < sorter->rows.size && compare_rows(rows + at - size, rows + at, sorter) <= 0)
        at += size;
    if (at < sorter->rows.size)
        qsort_r(rows, sorter->rows.size / size, size, compare_rows, sorter);
}

static struct error *write_run(struct sorter *sorter)
{
    sort_rows(sorter);
    CLEANUP(buffer_deinit) struct buffer packed = {0};
    const uint64_t *cells = (const uint64_t *)sorter->rows.data;
    for (size_t i = 0; i < sorter->rows.size / sizeof(*cells); i++) {
        uint64_t difference = cells[i] - (i < sorter->width ? 0 : cells[i - sorter->width]);
        buffer_append_varint(&packed, zigzag(difference));
    }
    TRY(buffer_check(&packed));
    uint64_t start = sorter->spill.size;
    TRY(spill_append(&sorter->spill, packed.data, packed.size));
    TRY_ALLOC(vec_push(&sorter->runs, (struct sorted_run){start, sorter->spill.size}));
    sorter->rows.size = 0;
    return NULL;
}

struct error *sorter_add(struct sorter *sorter, const void *row)
{
    size_t size = sorter->width * sizeof(int64_t);
    if (sorter->rows.size + size > RUN_BYTES)
        TRY(write_run(sorter));
    buffer_append(&sorter->rows, row, size);
    sorter->count++;
    return buffer_check(&sorter->rows);
}

static bool is_exhausted(const struct sorted_run *run)
{
    return run->offset == run->end && !cursor_left(&run->unread);
}

static struct error *unpack_row(const struct sorter *sorter, struct sorted_run *run)
{
    size_t left = cursor_left(&run->unread);
    if (left < MAX_PACKED_ROW_BYTES && run->offset < run->end) {
        size_t size = MIN(WINDOW_BYTES - left, run->end - run->offset);
        memmove(run->window, run->unread.at, left);
        TRY(spill_read(&sorter->spill, &run->offset, size, run->window + left));
        run->unread = cursor_over(run->window, left + size);
    }
    for (size_t i = 0; i < sorter->width; i++)
        run->row[i] =
            (int64_t)((uint64_t)run->row[i] + unzigzag(cursor_short_varint(&run->unread)));
    return NULL;
}

static void sift_down(struct sorter *sorter, size_t at)
{
    struct sorted_run **heap = sorter->heap.items;
    for (size_t child; (child = 2 * at + 1) < sorter->heap.count; at = child) {
        if (child + 1 < sorter->heap.count &&
            compare_rows(heap[child + 1]->row, heap[child]->row, sorter) < 0)
            child++;
        if (compare_rows(heap[at]->row, heap[child]->row, sorter) <= 0)
            return;
        struct sorted_run *run = heap[at];
        heap[at] = heap[child];
        heap[child] = run;
    }
}

struct error *sorter_rewind(struct sorter *sorter)
{
    sorter->next_row = sorter->heap.count = 0;
    sorter->is_top_used = false;
    if (!sorter->runs.count) {
        sort_rows(sorter);
        return NULL;
    }
    if (sorter->rows.size)
        TRY(write_run(sorter));
    buffer_deinit(&sorter->rows);
    VEC_FOREACH (run, &sorter->runs) {
        run->offset = run->start;
        run->unread = cursor_over(run->window, 0);
        memset(run->row, 0, sizeof(run->row));
        TRY(unpack_row(sorter, run));
        TRY_ALLOC(vec_push(&sorter->heap, run));
    }
    for (size_t at = sorter->heap.count / 2; at--;)
        sift_down(sorter, at);
    return NULL;
}

struct error *sorter_next(struct sorter *sorter, void *ret)
{
    const void *row = NULL;
    if (sorter->next_row < sorter->rows.size) {
        row = sorter->rows.data + sorter->next_row;
        sorter->next_row += sorter->width * sizeof(int64_t);
    } else if (sorter->heap.count) {
        struct sorted_run **heap = sorter->heap.items;
        if (sorter->is_top_used && is_exhausted(heap[0]))
            heap[0] = heap[--sorter->heap.count];
        else if (sorter->is_top_used)
            TRY(unpack_row(sorter, heap[0]));
        sift_down(sorter, 0);
        sorter->is_top_used = true;
        row = sorter->heap.count ? heap[0]->row : NULL;
    }
    memcpy(ret, (const void *)&row, sizeof(row));
    return NULL;
}
