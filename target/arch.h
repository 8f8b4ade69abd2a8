/* What the library needs of the processor. It makes its system calls itself: libc's wrappers set
 * errno, may be cancellation points, and may have been replaced by the program or a sanitizer. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <ucontext.h>

#include "wire/registers.h"

enum {
    PAGE_BYTES = 4096
};

/* Returns -errno on failure. */
static inline long raw_syscall6(long number, long a, long b, long c, long d, long e, long f)
{
    register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}
#define RAW_SYSCALL_PADDED(number, a, b, c, d, e, f, ...)                                          \
    raw_syscall6(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))
#define raw_syscall(...) RAW_SYSCALL_PADDED(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)

/* Not memcpy(): a sanitizer's would object to the stack that we copy. */
static inline void copy_bytes(void *to, const void *from, size_t size)
{
    __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
}

static inline void zero_bytes(void *to, size_t size)
{
    __asm__ volatile("rep stosb" : "+D"(to), "+c"(size) : "a"(0) : "memory");
}

static inline uint64_t current_thread_pointer(void)
{
    uint64_t pointer;
    __asm__ volatile("movq %%fs:0, %0" : "=r"(pointer));
    return pointer;
}

/* As rt_sigaction takes it. */
struct kernel_sigaction {
    void (*handler)(int, siginfo_t *, void *);
    unsigned long flags;
    void (*restorer)(void);
    uint64_t mask;
};
#define KERNEL_SA_RESTORER 0x04000000

void return_from_signal(void);

static inline uint64_t context_sp(const ucontext_t *context)
{
    return context->uc_mcontext.gregs[REG_RSP];
}

static inline void context_registers(const ucontext_t *context, struct registers *ret)
{
    static const uint8_t indices[] = CONTEXT_REGISTER_INDICES;
    for (unsigned number = 0; number < REGISTER_COUNT; number++)
        ret->value[number] = context->uc_mcontext.gregs[indices[number]];
    ret->valid = ALL_REGISTERS;
}

/* Those that unwinding needs, as they are at this place in the calling function. */
__attribute__((always_inline)) static inline void current_registers(struct registers *ret)
{
    __asm__ volatile("movq %%rbx, 3*8(%0)\n"
                     "movq %%rbp, 6*8(%0)\n"
                     "movq %%rsp, 7*8(%0)\n"
                     "movq %%r12, 12*8(%0)\n"
                     "movq %%r13, 13*8(%0)\n"
                     "movq %%r14, 14*8(%0)\n"
                     "movq %%r15, 15*8(%0)\n"
                     "leaq 0(%%rip), %%rax\n"
                     "movq %%rax, 16*8(%0)"
                     :
                     : "r"(ret->value)
                     : "rax", "memory");
    ret->valid = CALLEE_SAVED_REGISTERS | REGISTER_BIT(REGISTER_SP) | REGISTER_BIT(REGISTER_PC);
}

/* The instruction leaves its return address in rcx. */
static inline bool context_follows_syscall(const ucontext_t *context)
{
    return context->uc_mcontext.gregs[REG_RCX] == context->uc_mcontext.gregs[REG_RIP];
}

/* Whether the thread has just come back from rt_sigprocmask(SIG_UNBLOCK or SIG_SETMASK). The
 * system call's number is gone by now; its other registers are not. */
static inline bool context_follows_unmasking(const ucontext_t *context)
{
    const greg_t *saved = context->uc_mcontext.gregs;
    return context_follows_syscall(context) && saved[REG_RAX] == 0 &&
           saved[REG_R10] == sizeof(uint64_t) &&
           (saved[REG_RDI] == SIG_UNBLOCK || saved[REG_RDI] == SIG_SETMASK) &&
           saved[REG_RSI] > PAGE_BYTES;
}
