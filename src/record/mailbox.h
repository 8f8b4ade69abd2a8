/* What record/scribe.c shares with record/dictation.c. */
#pragma once

#include "record/scribe.h"
#include "record/transcript.h"

/* The ids that have been given out. */
struct scribe_ids {
    struct intern_table value_types, strings, label_sets, threads;
    /* By a hash of what they are made of. */
    struct map stacks;
};

struct scribe_ids *scribe_ids(struct scribe *scribe);

struct message_part {
    const void *bytes;
    size_t size;
};

/* The message's body is its parts, joined. */
MUST_USE struct error *scribe_send(struct scribe *scribe, enum message_kind kind,
                                   const struct message_part *parts, size_t count);
