/* Decides which launches come with their stacks.
 *
 * A thread earns credit with time, and spends one on each stack. With less than one it takes the
 * stack by chance, and spends that fraction either way. So the cost is bounded, no pattern of
 * launches can fall into step with the choice, and the recorder knows each stack's exact chance. */
#include "gpu/core.h"

enum {
    SITE_SLOTS = 4096,
    /* A stack larger than this costs more than one. */
    PLAIN_STACK_BYTES = 4096,
};

struct account {
    /* Of the burst; so a zeroed account is full. */
    double spent;
    int64_t last_ns;
};

static _Thread_local struct {
    struct account common, urgent;
    double surcharge;
    uint64_t random;
} budget;

/* Each a site, and the period in which its stack was last taken. A race costs one more stack. */
static _Atomic uint64_t sites[SITE_SLOTS];

static uint64_t site_mark(uint32_t site, int64_t now_ns)
{
    return (uint64_t)site << 32 | (uint32_t)(now_ns / GPU_SITE_REFRESH_NS);
}

/* Gives the part of one stack that the account could pay for. */
static double withdraw(struct account *account, int64_t now_ns)
{
    double earned = (double)(now_ns - account->last_ns) * (GPU_STACKS_PER_SECOND / 1e9);
    account->last_ns = now_ns;
    account->spent = account->spent > earned ? account->spent - earned : 0;
    double price = 1 + budget.surcharge, left = GPU_STACK_BURST - account->spent;
    double part = left >= price ? 1 : left > 0 ? left / price : 0;
    account->spent += part * price;
    return part;
}

static double random_fraction(int64_t now_ns)
{
    budget.random = budget.random * UINT64_C(6364136223846793005) + ((uint64_t)now_ns | 1);
    return (double)(budget.random >> 11) * 0x1p-53;
}

struct stack_choice gpu_choose_stack(uint32_t site, int64_t now_ns, bool urgent)
{
    double chance = withdraw(&budget.common, now_ns);
    uint64_t mark = atomic_load_explicit(&sites[site % SITE_SLOTS], memory_order_relaxed);
    if (chance < 1 && (urgent || mark != site_mark(site, now_ns)))
        chance += withdraw(&budget.urgent, now_ns);
    if (chance >= 1)
        return (struct stack_choice){true, 1};
    return (struct stack_choice){random_fraction(now_ns) < chance, (float)chance};
}

void gpu_note_stack(uint32_t site, int64_t now_ns, size_t stack_bytes)
{
    atomic_store_explicit(&sites[site % SITE_SLOTS], site_mark(site, now_ns), memory_order_relaxed);
    budget.surcharge =
        stack_bytes > PLAIN_STACK_BYTES ? (double)stack_bytes / PLAIN_STACK_BYTES - 1 : 0;
}
