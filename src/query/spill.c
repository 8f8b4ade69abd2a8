#include "query/spill.h"

#include <errno.h>
#include <fcntl.h>

#include "base/cleanup.h"

static const char *temporary_folder(void)
{
    const char *folder = secure_getenv("TMPDIR");
    return folder && *folder ? folder : "/tmp";
}

static struct error *file_error(int errnum)
{
    return error_errno(errnum, "cannot keep the samples in %s (set TMPDIR to use another folder)",
                       temporary_folder());
}

static struct error *create_file(struct spill *spill)
{
    char *formatted;
    TRY_ALLOC(asprintf(&formatted, "%s/stackheat-XXXXXX", temporary_folder()) >= 0);
    AUTO_FREE char *path = formatted;
    spill->fd = mkostemp(path, O_CLOEXEC);
    if (spill->fd < 0)
        return file_error(errno);
    unlink(path);
    spill->has_file = true;
    return NULL;
}

void spill_deinit(struct spill *spill)
{
    if (spill->has_file)
        close(spill->fd);
    *spill = (struct spill){0};
}

struct error *spill_append(struct spill *spill, const void *bytes, size_t size)
{
    if (!spill->has_file)
        TRY(create_file(spill));
    for (size_t done = 0; done < size;) {
        ssize_t written = write(spill->fd, (const char *)bytes + done, size - done);
        if (written < 0 && errno != EINTR)
            return file_error(errno);
        done += written < 0 ? 0 : written;
    }
    spill->size += size;
    return NULL;
}

struct error *spill_read(const struct spill *spill, uint64_t *offset, size_t size, void *ret)
{
    ssize_t got = pread(spill->fd, ret, size, (off_t)*offset);
    *offset += size;
    return got == (ssize_t)size ? NULL : file_error(got < 0 ? errno : EIO);
}
