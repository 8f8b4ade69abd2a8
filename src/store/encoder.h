/* Turns samples, and what they use of a profile, into the sections of one segment's blocks. */
#pragma once

#include "model/profile.h"
#include "model/sample.h"
#include "store/section.h"

/* A stack that was added lately. The next one of its thread mostly begins alike. */
struct recent_stack {
    VEC(uint32_t) frames; /* the profile's */
    VEC(uint32_t) stacks; /* the segment's, for each prefix */
};

struct segment_encoder {
    const struct profile *profile;
    /* The size of the open block, and of the segment's tables so far, unpacked. */
    size_t block_bytes, table_bytes;

    /* Private. */
    struct section_writer sections[SECTION_COUNT];
    /* The number of rows that the segment has of each table. */
    uint32_t counts[SECTION_COUNT];
    /* For each table, by the profile's id: the segment's, or 0 if it has not been written. */
    VEC(uint32_t) ids[SECTION_COUNT];
    /* By stack: the profile's frame of the next stack, if that is its child. */
    VEC(uint32_t) chained_frames;
    struct map stack_ids;
    struct recent_stack recent[32];
    VEC(uint64_t) fact_hashes;
    uint64_t quality[QUALITY_COUNTER_COUNT];
    bool out_of_memory;
};

void segment_encoder_init(struct segment_encoder *encoder, const struct profile *profile);
void segment_encoder_deinit(struct segment_encoder *encoder);

/* Forgets all that has been written. The open block must be empty. */
void segment_encoder_start(struct segment_encoder *encoder, int64_t wall_offset_ns);

MUST_USE struct error *segment_encoder_add_sample(struct segment_encoder *encoder,
                                                  const struct sample *sample,
                                                  const uint32_t *frames, size_t depth);

MUST_USE struct error *segment_encoder_add_item(struct segment_encoder *encoder,
                                                const struct item *item, const uint32_t *frames,
                                                size_t depth);

/* Appends the open block's payload to `out`, with what is new in the profile's run. */
MUST_USE struct error *segment_encoder_end_block(struct segment_encoder *encoder,
                                                 struct buffer *out);
