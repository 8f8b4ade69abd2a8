#include "os/kernel_lookup.h"

#include <linux/bpf.h>
#include <string.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/text.h"

/* What the program is run on: it reads the first word, and then overwrites all of it. */
union exchange {
    uint64_t address;
    char name[KERNEL_NAME_BYTES];
};

static int bpf(enum bpf_cmd command, union bpf_attr *attr)
{
    return (int)syscall(SYS_bpf, command, attr, sizeof(*attr));
}

/* The kernel takes a format only from a map that nobody can change. */
static int create_format(void)
{
    static const char format[8] = "%ps";
    union bpf_attr attr;
    memset(&attr, 0, sizeof(attr));
    attr.map_type = BPF_MAP_TYPE_ARRAY;
    attr.key_size = sizeof(uint32_t);
    attr.value_size = sizeof(format);
    attr.max_entries = 1;
    attr.map_flags = BPF_F_RDONLY_PROG;
    AUTO_CLOSE int map = bpf(BPF_MAP_CREATE, &attr);

    uint32_t key = 0;
    memset(&attr, 0, sizeof(attr));
    attr.map_fd = map;
    attr.key = (uintptr_t)&key;
    attr.value = (uintptr_t)format;
    if (map < 0 || bpf(BPF_MAP_UPDATE_ELEM, &attr))
        return -1;
    attr.key = attr.value = 0;
    return bpf(BPF_MAP_FREEZE, &attr) ? -1 : steal_fd(&map);
}

#define MOVE(to, from) ((struct bpf_insn){BPF_ALU64 | BPF_MOV | BPF_X, to, from})
#define SET(to, number) ((struct bpf_insn){BPF_ALU64 | BPF_MOV | BPF_K, to, .imm = (number)})
#define ADD(to, number) ((struct bpf_insn){BPF_ALU64 | BPF_ADD | BPF_K, to, .imm = (number)})
#define LOAD(to, base, offset) ((struct bpf_insn){BPF_LDX | BPF_MEM | BPF_DW, to, base, offset})
#define STORE(base, offset, from)                                                                  \
    ((struct bpf_insn){BPF_STX | BPF_MEM | BPF_DW, base, from, offset})

/* bpf_snprintf(name, sizeof(name), "%ps", &exchange->address, 8), with both on the program's stack.
 */
int kernel_lookup_open(void)
{
    enum {
        EXCHANGE = BPF_REG_6,
        STACK = BPF_REG_10,
        NAME_AT = -KERNEL_NAME_BYTES,
        ADDRESS_AT = NAME_AT - 8,
    };
    AUTO_CLOSE int format = create_format();
    if (format < 0)
        return -1;
    struct bpf_insn code[16 + 2 * KERNEL_NAME_BYTES / 8], *next = code;
    *next++ = MOVE(EXCHANGE, BPF_REG_1);
    *next++ = LOAD(BPF_REG_0, EXCHANGE, 0);
    *next++ = STORE(STACK, ADDRESS_AT, BPF_REG_0);
    *next++ = MOVE(BPF_REG_1, STACK);
    *next++ = ADD(BPF_REG_1, NAME_AT);
    *next++ = SET(BPF_REG_2, KERNEL_NAME_BYTES);
    *next++ = (struct bpf_insn){BPF_LD | BPF_DW, BPF_REG_3, BPF_PSEUDO_MAP_VALUE, .imm = format};
    *next++ = (struct bpf_insn){0}; /* its second half: the offset in the map's value */
    *next++ = MOVE(BPF_REG_4, STACK);
    *next++ = ADD(BPF_REG_4, ADDRESS_AT);
    *next++ = SET(BPF_REG_5, 8);
    *next++ = (struct bpf_insn){BPF_JMP | BPF_CALL, .imm = BPF_FUNC_snprintf};
    for (int at = 0; at < KERNEL_NAME_BYTES; at += 8) {
        *next++ = LOAD(BPF_REG_0, STACK, NAME_AT + at);
        *next++ = STORE(EXCHANGE, at, BPF_REG_0);
    }
    *next++ = SET(BPF_REG_0, 0);
    *next++ = (struct bpf_insn){BPF_JMP | BPF_EXIT};

    union bpf_attr attr;
    memset(&attr, 0, sizeof(attr));
    attr.prog_type = BPF_PROG_TYPE_SYSCALL;
    attr.prog_flags = BPF_F_SLEEPABLE;
    attr.insns = (uintptr_t)code;
    attr.insn_cnt = next - code;
    attr.license = (uintptr_t) "Dual BSD/GPL"; /* of these instructions; the helper asks for it */
    return bpf(BPF_PROG_LOAD, &attr);
}

bool kernel_lookup(int fd, uint64_t address, char ret[KERNEL_NAME_BYTES])
{
    union exchange exchange = {.name = ""};
    exchange.address = address;
    union bpf_attr attr;
    memset(&attr, 0, sizeof(attr));
    attr.test.prog_fd = fd;
    attr.test.ctx_in = (uintptr_t)&exchange;
    attr.test.ctx_size_in = sizeof(exchange);
    if (bpf(BPF_PROG_TEST_RUN, &attr))
        return false;
    /* "name [module]", or the address itself. The first of two aliases may be `__pi_memset`. */
    exchange.name[KERNEL_NAME_BYTES - 1] = '\0';
    const char *name = exchange.name + (starts_with(exchange.name, "__pi_") ? 5 : 0);
    snprintf(ret, KERNEL_NAME_BYTES, "%s", name);
    return *ret && !starts_with(ret, "0x");
}
