#include "query/sample_log.h"

#include "base/cleanup.h"

/* An entry is a word that says whether it is an item, and the struct; a sample's values follow it.
 * The file is a row of chunks of entries, each after its size. */
enum {
    CHUNK_BYTES = 4 << 20
};

static struct error *end_entry(struct sample_log *log)
{
    struct buffer *recent = &log->recent;
    TRY(buffer_check(recent));
    if (recent->size < CHUNK_BYTES)
        return NULL;
    TRY(spill_append(&log->file, &recent->size, sizeof(recent->size)));
    TRY(spill_append(&log->file, recent->data, recent->size));
    recent->size = 0;
    return NULL;
}

static struct error *take(struct sample_sink *sink, const struct sample *sample)
{
    struct sample_log *log = (struct sample_log *)sink;
    buffer_append(&log->recent, &(uint64_t){false}, sizeof(uint64_t));
    buffer_append(&log->recent, sample, sizeof(*sample));
    buffer_append(&log->recent, sample->values, sample->value_count * sizeof(*sample->values));
    log->count++;
    log->takes_back |= sample->duration_ns < 0;
    return end_entry(log);
}

static struct error *take_item(struct sample_sink *sink, const struct item *item)
{
    struct sample_log *log = (struct sample_log *)sink;
    buffer_append(&log->recent, &(uint64_t){true}, sizeof(uint64_t));
    buffer_append(&log->recent, item, sizeof(*item));
    log->item_count++;
    return end_entry(log);
}

void sample_log_init(struct sample_log *log)
{
    *log = (struct sample_log){.sink = {take, take_item, ALL_ITEMS}};
}

void sample_log_deinit(struct sample_log *log)
{
    spill_deinit(&log->file);
    buffer_deinit(&log->recent);
    *log = (struct sample_log){0};
}

static struct error *replay_chunk(const struct buffer *chunk, struct sample_sink *sink)
{
    for (size_t at = 0; at < chunk->size;) {
        bool is_item = *(const uint64_t *)(chunk->data + at);
        at += sizeof(uint64_t);
        if (is_item) {
            TRY(sink_offer_item(sink, (const struct item *)(chunk->data + at)));
            at += sizeof(struct item);
            continue;
        }
        struct sample sample = *(const struct sample *)(chunk->data + at);
        at += sizeof(sample);
        sample.values = (const struct sample_value *)(chunk->data + at);
        at += sample.value_count * sizeof(*sample.values);
        TRY(sink->take(sink, &sample));
    }
    return NULL;
}

struct error *sample_log_replay(const struct sample_log *log, struct sample_sink *sink)
{
    CLEANUP(buffer_deinit) struct buffer chunk = {0};
    for (uint64_t offset = 0; offset < log->file.size; chunk.size = 0) {
        size_t size;
        TRY(spill_read(&log->file, &offset, sizeof(size), &size));
        TRY_ALLOC(buffer_reserve(&chunk, size));
        TRY(spill_read(&log->file, &offset, size, chunk.data));
        chunk.size = size;
        TRY(replay_chunk(&chunk, sink));
    }
    return replay_chunk(&log->recent, sink);
}
