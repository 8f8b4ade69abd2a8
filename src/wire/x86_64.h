/* The registers and the calling convention of x86-64. Its instructions are in elf/x86_64.c. */
#pragma once

#include <stdint.h>

/* DWARF order: rax rdx rcx rbx rsi rdi rbp rsp r8..r15, then the return address. */
enum {
    REGISTER_RESULT = 0,
    REGISTER_FP = 6,
    REGISTER_SP = 7,
    /* PHP keeps its instruction there. */
    REGISTER_RESERVED = 15,
    REGISTER_PC = 16,
    REGISTER_COUNT = 17,
};

/* rbx, rbp and r12 to r15 survive a call. */
#define CALLEE_SAVED_REGISTERS UINT64_C(0xf048)

/* A leaf function may keep data this far below the stack pointer. */
#define RED_ZONE_BYTES 128

#define NATIVE_ELF_MACHINE 62        /* EM_X86_64 */
#define NATIVE_MACHINE_NAME "x86_64" /* as `uname -m` prints it */

/* For each DWARF register, its index in a signal context's `gregs`. */
#define CONTEXT_REGISTER_INDICES                                                                   \
    {                                                                                              \
        13, 12, 14, 11, 9, 8, 10, 15, 0, 1, 2, 3, 4, 5, 6, 7, 16                                   \
    }

/* The DWARF registers that hold the arguments of a system call. */
#define SYSCALL_ARGUMENT_REGISTERS                                                                 \
    {                                                                                              \
        5, 4, 1, 10, 8, 9                                                                          \
    }

/* For each DWARF register, its bit in perf's `sample_regs_user`. */
#define PERF_REGISTER_BITS                                                                         \
    {                                                                                              \
        0, 3, 2, 1, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 8                                  \
    }
#define PERF_REGISTER_MASK UINT64_C(0xff01ff)
