#include "source/bpf_ring.h"

#include <errno.h>
#include <linux/bpf.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    CACHE_LINE_BYTES = 64,
    /* Of each record, while the walk waits for the header of the next. */
    PREFETCHED_BYTES = 512,
};

static size_t page_bytes(void)
{
    return sysconf(_SC_PAGESIZE);
}

/* The data follow the producer's page twice over, so that no record is split at the end. */
static size_t producer_bytes(const struct bpf_ring *ring)
{
    return page_bytes() + 2 * ring->size;
}

void *bpf_map_memory(int fd, size_t size, int protection, size_t offset)
{
    void *part = mmap(NULL, size, protection, MAP_SHARED, fd, (off_t)offset);
    if (part == MAP_FAILED)
        return NULL;
    madvise(part, size, MADV_DONTFORK);
    return part;
}

struct error *bpf_ring_open(struct bpf_ring *ring, int fd, size_t size, int wakeups)
{
    ring->size = size;
    if (!(ring->consumed = bpf_map_memory(fd, page_bytes(), PROT_READ | PROT_WRITE, 0)) ||
        !(ring->produced = bpf_map_memory(fd, producer_bytes(ring), PROT_READ, page_bytes())) ||
        epoll_ctl(wakeups, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN}))
        return error_errno(errno, "cannot map its ring");
    return NULL;
}

void bpf_ring_deinit(struct bpf_ring *ring)
{
    if (ring->consumed)
        munmap(ring->consumed, page_bytes());
    if (ring->produced)
        munmap((void *)ring->produced, producer_bytes(ring));
    VEC_FOREACH (stack, &ring->stacks) {
        buffer_deinit(&stack->bytes);
        buffer_deinit(&stack->walk);
    }
    vec_deinit(&ring->stacks);
}

/* CPUs share the ring, so its records are only nearly in order. But one that lies behind a record
 * that is not due was written after `until_ns` too, and nothing that it has caused is due either.
 */
struct error *bpf_ring_collect(struct bpf_ring *ring, int64_t until_ns, pending_records *ret)
{
    const char *data = (const char *)ring->produced + page_bytes();
    uint64_t produced = __atomic_load_n(ring->produced, __ATOMIC_ACQUIRE);
    while (ring->collected < produced) {
        const char *at = data + (ring->collected & (ring->size - 1));
        uint32_t word = __atomic_load_n((const uint32_t *)at, __ATOMIC_ACQUIRE);
        uint32_t size = word & ~(BPF_RINGBUF_BUSY_BIT | BPF_RINGBUF_DISCARD_BIT);
        const struct bpf_record_header *header = (const void *)(at + BPF_RINGBUF_HDR_SZ);
        if (word & BPF_RINGBUF_BUSY_BIT)
            break;
        if (!(word & BPF_RINGBUF_DISCARD_BIT)) {
            if (!record_is_due(header->time_ns, until_ns))
                break;
            for (size_t line = CACHE_LINE_BYTES; line < MIN(size, PREFETCHED_BYTES);
                 line += CACHE_LINE_BYTES)
                __builtin_prefetch((const char *)header + line);
            TRY_ALLOC(pending_add(ret, header->time_ns, FROM_BPF_RING, header, size));
        }
        ring->collected += ALIGN_UP(BPF_RINGBUF_HDR_SZ + size, 8);
    }
    return NULL;
}

void bpf_ring_release(struct bpf_ring *ring)
{
    __atomic_store_n(ring->consumed, ring->collected, __ATOMIC_RELEASE);
}

/* Lengthens the stack that a record belongs to, with zeros for the pages that had no piece. What is
 * left of one whose record found no room is dropped. */
static struct error *extend_stack(struct bpf_ring *ring, const struct bpf_record_header *header,
                                  size_t size, struct bpf_stack **ret)
{
    TRY_ALLOC(vec_extend_to(&ring->stacks, header->cpu + 1));
    struct bpf_stack *stack = *ret = &ring->stacks.items[header->cpu];
    struct buffer *bytes = &stack->bytes;
    if (stack->time_ns != header->time_ns)
        bytes->size = stack->walk.size = 0;
    stack->time_ns = header->time_ns;
    if (size > bytes->size) {
        TRY_ALLOC(buffer_reserve(bytes, size - bytes->size));
        memset(bytes->data + bytes->size, 0, size - bytes->size);
        bytes->size = size;
    }
    return NULL;
}

struct error *bpf_ring_take_piece(struct bpf_ring *ring, const struct bpf_piece *piece)
{
    struct bpf_stack *stack;
    TRY(extend_stack(ring, &piece->header, piece->offset, &stack));
    buffer_append(&stack->bytes, piece->bytes, piece->size);
    return buffer_check(&stack->bytes);
}

struct error *bpf_ring_take_walk_piece(struct bpf_ring *ring, const struct bpf_walk_piece *piece)
{
    struct bpf_stack *stack;
    TRY(extend_stack(ring, &piece->header, 0, &stack));
    buffer_append(&stack->walk, piece + 1, piece->size);
    return buffer_check(&stack->walk);
}

struct error *bpf_ring_snapshot(struct bpf_ring *ring, const struct bpf_stack_record *record,
                                struct snapshot *ret, const struct buffer **ret_walk)
{
    static const uint8_t indices[] = BPF_REGISTER_INDICES;
    *ret = (struct snapshot){0};
    for (unsigned number = 0; record->has_registers && number < REGISTER_COUNT; number++)
        register_set(&ret->registers, number, record->registers[indices[number]]);

    struct bpf_stack *stack;
    TRY(extend_stack(ring, &record->thread.header, 0, &stack));
    const struct buffer *bytes = &stack->bytes;
    *ret_walk = &stack->walk;
    struct stack_copy *copy = ret->stacks;
    for (size_t i = 0, offset = 0; i < ARRAY_SIZE(record->extents) && offset < bytes->size; i++) {
        const struct bpf_extent *extent = &record->extents[i];
        if (extent->size)
            *copy++ = (struct stack_copy){extent->address, MIN(extent->size, bytes->size - offset),
                                          (const uint8_t *)bytes->data + offset};
        offset += extent->size;
    }
    return NULL;
}
