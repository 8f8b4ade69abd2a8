#include "scripts.h"

#include "safe_read.h"
#include "walk/walkers.h"

enum {
    LINE_BYTES = 384,
    /* A line begins this far before the field that is wanted, to hold its neighbours too. */
    LINE_LEAD_BYTES = 128,
    LINES = 3,
    KNOWN_PAGES = 32,
    COPY_COST_NS = 2000,
    PAGE_COST_NS = 200,
    FRAME_COST_NS = 50,
    EXCERPT_ROOM_BYTES = 64 << 10,
    ROOM_BYTES =
        sizeof(struct walk_head) + WALK_MAX_FRAMES * sizeof(struct walk_frame) + EXCERPT_ROOM_BYTES,
};

/* A forked child keeps both. A plan that is torn by its successor leads only to failed reads. */
static struct walk_plan plan;
static uint64_t seen[WALK_SEEN_SLOTS];

/* Only the kernel can copy memory that another thread may take away meanwhile. That is slow, so it
 * copies a line at a time; and while the walk is steady, it is only asked whether a page is
 * there. */
struct own_memory {
    struct walk walk;
    uint32_t tid, reads;
    int64_t cost_ns;
    struct line {
        uint64_t address;
        uint32_t size, last_read;
        char bytes[LINE_BYTES];
    } lines[LINES];
    uint64_t readable_pages[KNOWN_PAGES];
};

static bool page_is_known(struct own_memory *memory, uint64_t address)
{
    uint64_t page = address / PAGE_BYTES + 1, *known = &memory->readable_pages[page % KNOWN_PAGES];
    memory->cost_ns += *known != page ? PAGE_COST_NS : 0;
    if (*known != page && page_is_readable(address))
        *known = page;
    return *known == page;
}

static bool holds(const struct line *line, uint64_t address, uint32_t size)
{
    return address - line->address < line->size && line->size - (address - line->address) >= size;
}

static const char *find_in_lines(struct own_memory *memory, uint64_t address, uint32_t size)
{
    struct line *line = memory->lines;
    for (unsigned i = 1; i < LINES && !holds(line, address, size); i++) {
        struct line *other = &memory->lines[i];
        line = holds(other, address, size) || other->last_read < line->last_read ? other : line;
    }
    line->last_read = ++memory->reads;
    if (!holds(line, address, size)) {
        uint64_t lead = address % PAGE_BYTES;
        line->address = address - (lead < LINE_LEAD_BYTES ? lead : LINE_LEAD_BYTES);
        line->size = read_memory(memory->tid, line->address, LINE_BYTES, line->bytes);
        memory->cost_ns += COPY_COST_NS;
    }
    return holds(line, address, size) ? line->bytes + (address - line->address) : NULL;
}

static bool read_own(struct walk *walk, uint64_t address, uint32_t size, void *ret)
{
    struct own_memory *memory = (struct own_memory *)walk;
    if (!size)
        return true;
    const char *from = !walk->is_steady ? find_in_lines(memory, address, size)
                       : page_is_known(memory, address) && page_is_known(memory, address + size - 1)
                           ? (const char *)address
                           : NULL;
    if (from && size == sizeof(uint64_t))
        __builtin_memcpy(ret, from, sizeof(uint64_t));
    else if (from && size == sizeof(uint32_t))
        __builtin_memcpy(ret, from, sizeof(uint32_t));
    else if (from)
        copy_bytes(ret, from, size);
    return from;
}

size_t scripts_room(void)
{
    if (!library.channel->has_plans)
        return 0;
    const struct shared_plan *shared = &library.channel->plans[library.pid % SHARED_PLANS];
    if (shared->pid == library.pid && shared->plan.serial != plan.serial) {
        struct walk_plan copy;
        copy_bytes(&copy, &shared->plan, sizeof(copy));
        if (shared->pid == library.pid)
            copy_bytes(&plan, &copy, sizeof(plan));
    }
    return plan.serial ? ROOM_BYTES : 0;
}

static char *write_excerpts(struct own_memory *memory, uint64_t code, char *to, const char *end)
{
    uint64_t addresses[WALK_EXCERPTS] = {code};
    for (uint32_t i = 0; i < WALK_EXCERPTS; i++) {
        size_t size = *(volatile uint16_t *)&plan.excerpts[i].size;
        if (!size || sizeof(struct walk_excerpt) + size > (size_t)(end - to))
            break;
        if (i)
            addresses[i] = walk_excerpt_address(&memory->walk, &plan, i, addresses);
        struct walk_excerpt *excerpt = (struct walk_excerpt *)to;
        size = addresses[i] ? read_memory(memory->tid, addresses[i], size, excerpt + 1) : 0;
        *excerpt = (struct walk_excerpt){addresses[i], size};
        to += sizeof(*excerpt) + (size + 7) / 8 * 8;
    }
    return to;
}

struct walk_cost scripts_walk(uint32_t tid, uint64_t thread_pointer, uint64_t reserved_register,
                              void *ret)
{
    /* An initialiser would call memset(), which the program may have replaced. */
    struct own_memory memory;
    zero_bytes(&memory, sizeof(memory));
    memory.walk = (struct walk){read_own, thread_pointer, .reserved_register = reserved_register};
    memory.tid = tid;
    struct walk_frame *frames = (struct walk_frame *)((struct walk_head *)ret + 1);
    struct walk_head head = walk_all(&memory.walk, &plan, frames);
    *(struct walk_head *)ret = head;

    /* The excerpts are a cost that does not come again. */
    int64_t cost_ns = memory.cost_ns + (int64_t)head.frame_count * FRAME_COST_NS;
    char *to = (char *)(frames + head.frame_count);
    memory.walk.is_steady = false;
    for (uint32_t i = 0, sent = 0; i < head.frame_count && sent < WALK_MAX_NEW_FUNCTIONS; i++) {
        if (walk_is_new_function(&plan, &frames[i], seen)) {
            to = write_excerpts(&memory, frames[i].code, to, (char *)ret + ROOM_BYTES);
            sent++;
        }
    }
    return (struct walk_cost){to - (char *)ret, cost_ns};
}
