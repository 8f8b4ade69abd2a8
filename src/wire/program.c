#include "wire/program.h"

#include <elf.h>
#include <fcntl.h>
#include <stdbool.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "wire/registers.h"

enum {
    /* Both as in the kernel. */
    HEAD_BYTES = 256,
    MAX_INTERPRETERS = 5,
    MAX_SEGMENTS = 64,
};

/* System calls go through syscall(): libc's wrappers are cancellation points, and the program or
 * a sanitizer may have replaced them. */
static long read_at(int fd, void *bytes, size_t size, uint64_t offset)
{
    return syscall(SYS_pread64, fd, bytes, size, offset);
}

static bool is_glibc_loader(int fd, const Elf64_Phdr *segment)
{
    char path[HEAD_BYTES] = {0};
    read_at(fd, path, sizeof(path) - 1, segment->p_offset);
    const char *slash = strrchr(path, '/');
    return slash && !strncmp(slash + 1, "ld-linux", 8);
}

static bool has_go_note(int fd, const Elf64_Phdr *segment)
{
    uint64_t at = 0;
    for (int i = 0; i < 8 && at < segment->p_filesz; i++) {
        struct {
            Elf64_Nhdr header;
            char name[4];
        } note;
        if (read_at(fd, &note, sizeof(note), segment->p_offset + at) != sizeof(note))
            break;
        if (note.name[0] == 'G' && note.name[1] == 'o' && !note.name[2])
            return true;
        at += sizeof(note.header) + ((note.header.n_namesz + 3UL) & ~3UL) +
              ((note.header.n_descsz + 3UL) & ~3UL);
    }
    return false;
}

static enum obstacle elf_obstacle(int fd, const Elf64_Ehdr *header)
{
    if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_machine != NATIVE_ELF_MACHINE)
        return OBSTACLE_FOREIGN;
    bool dynamic = false, go = false;
    for (unsigned i = 0; i < header->e_phnum && i < MAX_SEGMENTS; i++) {
        Elf64_Phdr segment;
        if (read_at(fd, &segment, sizeof(segment), header->e_phoff + i * sizeof(segment)) !=
            sizeof(segment))
            return OBSTACLE_UNREADABLE;
        if (segment.p_type == PT_INTERP && !is_glibc_loader(fd, &segment))
            return OBSTACLE_FOREIGN;
        dynamic |= segment.p_type == PT_INTERP;
        go |= segment.p_type == PT_NOTE && has_go_note(fd, &segment);
    }
    return !dynamic ? OBSTACLE_STATIC : go ? OBSTACLE_GO : OBSTACLE_NONE;
}

/* The loader ignores LD_PRELOAD in a program that gains privileges. */
static bool gains_privileges(int fd, const struct stat *status)
{
    if ((status->st_mode & S_ISUID) && status->st_uid != getuid())
        return true;
    if ((status->st_mode & S_ISGID) && status->st_gid != getgid())
        return true;
    return syscall(SYS_fgetxattr, fd, "security.capability", NULL, 0) > 0 && getuid() != 0;
}

static enum obstacle file_obstacle(const char *path)
{
    union {
        char text[HEAD_BYTES];
        Elf64_Ehdr elf;
    } head;
    for (int depth = 0; depth < MAX_INTERPRETERS; depth++) {
        struct stat status;
        if (syscall(SYS_newfstatat, AT_FDCWD, path, &status, 0) || !S_ISREG(status.st_mode) ||
            !(status.st_mode & 0111))
            return OBSTACLE_MISSING;
        int fd = (int)syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        if (fd < 0)
            return OBSTACLE_UNREADABLE;
        memset(&head, 0, sizeof(head));
        read_at(fd, &head, sizeof(head) - 1, 0);
        bool script = head.text[0] == '#' && head.text[1] == '!';
        /* Any other file is run by the shell, or by an emulator that passes the library on. */
        enum obstacle obstacle = OBSTACLE_NONE;
        if (!strncmp(head.text, ELFMAG, SELFMAG))
            obstacle =
                gains_privileges(fd, &status) ? OBSTACLE_PRIVILEGED : elf_obstacle(fd, &head.elf);
        syscall(SYS_close, fd);
        if (!script)
            return obstacle;

        char *interpreter = head.text + 2 + strspn(head.text + 2, " \t");
        interpreter[strcspn(interpreter, " \t\n")] = '\0';
        path = interpreter;
    }
    return OBSTACLE_MISSING;
}

enum obstacle program_obstacle(const char *path)
{
    enum obstacle obstacle = file_obstacle(path);
    struct rlimit limit;
    if (!obstacle && !syscall(SYS_getrlimit, RLIMIT_AS, &limit) &&
        limit.rlim_cur < LEAST_ADDRESS_SPACE)
        return OBSTACLE_MEMORY;
    return obstacle;
}
