#include "runtime/thread_slot.h"

#include <sys/syscall.h>
#include <unistd.h>

enum {
    /* The thread pointer is the start of libc's control block, and the end of the variables. */
    CONTROL_BLOCK_BYTES = 2048,
    MAX_VARIABLE_BYTES = 64 << 10,
    /* glibc has its first 32 keys in the control block and the rest in arrays of 32; musl has one
     * array of 128. */
    KEY_ARRAY_BYTES = 1024,
};

struct search {
    struct walk *walk;
    thread_state_test *is_state;
    const void *context;
};

static bool is_pointer(uint64_t word)
{
    return word >= 4096 && word % 8 == 0 && word < UINT64_C(1) << 56;
}

/* Gives the offset of the state's address, looking from `base` upwards or downwards. */
static bool scan(const struct search *search, uint64_t base, int32_t reach, int32_t *ret)
{
    for (*ret = reach < 0 ? -8 : 0; *ret != reach; *ret += reach < 0 ? -8 : 8) {
        uint64_t word;
        if (!walk_read(search->walk, base + *ret, sizeof(word), &word))
            break;
        if (is_pointer(word) && search->is_state(search->walk, word, search->context))
            return true;
    }
    return false;
}

bool thread_slot_find(struct walk *walk, enum thread_storage storage, thread_state_test *is_state,
                      const void *context, struct thread_slot *ret)
{
    struct search search = {walk, is_state, context};
    uint64_t block = walk->thread_pointer;
    *ret = (struct thread_slot){0};
    if (storage == THREAD_STORAGE_VARIABLE)
        return scan(&search, block, -MAX_VARIABLE_BYTES, &ret->offset);
    if (scan(&search, block, CONTROL_BLOCK_BYTES, &ret->offset))
        return true;
    for (int32_t offset = 0, inner; offset < CONTROL_BLOCK_BYTES; offset += 8) {
        uint64_t array = walk_u64(walk, block + offset);
        if (is_pointer(array) && array - block >= CONTROL_BLOCK_BYTES / 16 &&
            scan(&search, array, KEY_ARRAY_BYTES, &inner)) {
            *ret = (struct thread_slot){offset, true, inner};
            return true;
        }
    }
    return false;
}

/* glibc tells the kernel of a list in the control block, which begins with its own address. */
uint64_t thread_pointer_of(struct task task)
{
    uint64_t list = 0, words[128];
    size_t size;
    if (syscall(SYS_get_robust_list, task.tid, &list, &size) ||
        task_read_memory(task, list - sizeof(words), sizeof(words), words) != sizeof(words))
        return 0;
    for (size_t i = sizeof(words) / 8 - 2; i-- > 0;) {
        uint64_t address = list - sizeof(words) + 8 * i;
        if (words[i] == address && words[i + 2] == address)
            return address;
    }
    return 0;
}
