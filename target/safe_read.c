#include "safe_read.h"

#include <errno.h>
#include <sys/uio.h>

#include "arch.h"

/* The kernel reads the set before it looks at the operation, here one that does not exist. */
bool page_is_readable(uint64_t address)
{
    return address >= PAGE_BYTES && raw_syscall(SYS_rt_sigprocmask, -1, address & ~(uint64_t)7, 0,
                                                sizeof(uint64_t)) == -EINVAL;
}

size_t read_memory(uint32_t tid, uint64_t address, size_t size, void *ret)
{
    struct iovec to = {ret, size}, from = {(void *)address, size};
    long copied = raw_syscall(SYS_process_vm_readv, tid, &to, 1, &from, 1, 0);
    if (copied != -EPERM && copied != -ENOSYS)
        return copied < 0 ? 0 : copied;

    /* Some containers refuse that call. */
    size_t done = 0;
    while (done < size && page_is_readable(address + done)) {
        size_t part = PAGE_BYTES - (address + done) % PAGE_BYTES;
        part = part < size - done ? part : size - done;
        copy_bytes((char *)ret + done, (const void *)(address + done), part);
        done += part;
    }
    return done;
}
