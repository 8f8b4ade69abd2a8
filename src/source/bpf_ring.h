/* Reads a BPF ring buffer in place. libbpf's reader frees each record as it hands it over, and ours
 * must stay until they have been merged with those of the other sources. */
#pragma once

#include "base/buffer.h"
#include "source/order.h"
#include "unwind/snapshot.h"
#include "wire/bpf.h"

/* The `ring` of its pending records. */
#define FROM_BPF_RING MAX_RING

/* A zeroed one may be released. */
struct bpf_ring {
    size_t size;
    uint64_t *consumed;
    const uint64_t *produced;
    /* How far bpf_ring_collect() has read. */
    uint64_t collected;
    /* For each CPU, the stack and the walk that are being put together, and their pieces' time. */
    VEC(struct bpf_stack {
        struct buffer bytes;
        struct buffer walk;
        int64_t time_ns;
    }) stacks;
};

/* Maps part of a BPF map, or gives NULL. No child of ours gets it, and so keeps it alive. */
void *bpf_map_memory(int fd, size_t size, int protection, size_t offset);

/* `wakeups` is an epoll set. `fd` stays the caller's. */
MUST_USE struct error *bpf_ring_open(struct bpf_ring *ring, int fd, size_t size, int wakeups);
void bpf_ring_deinit(struct bpf_ring *ring);

/* Appends to `ret`. The records stay valid until bpf_ring_release(). */
MUST_USE struct error *bpf_ring_collect(struct bpf_ring *ring, int64_t until_ns,
                                        pending_records *ret);
void bpf_ring_release(struct bpf_ring *ring);

MUST_USE struct error *bpf_ring_take_piece(struct bpf_ring *ring, const struct bpf_piece *piece);
MUST_USE struct error *bpf_ring_take_walk_piece(struct bpf_ring *ring,
                                                const struct bpf_walk_piece *piece);
/* Joins a record with its pieces. The results are valid until the next piece. */
MUST_USE struct error *bpf_ring_snapshot(struct bpf_ring *ring,
                                         const struct bpf_stack_record *record,
                                         struct snapshot *ret, const struct buffer **ret_walk);
