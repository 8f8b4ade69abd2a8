/* Takes the place of bpf.c in a build without clang or libbpf. */
#include "source/engine.h"

static struct error *refuse(const struct engine_settings *settings, struct engine **ret)
{
    return error_new("this build lacks it. Install clang and libbpf-dev, and build afresh");
}

const struct engine_kind bpf_engine = {.name = "bpf", .create = refuse};
