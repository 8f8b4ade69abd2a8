#include "model/frame_kind.h"

const struct frame_kind_spelling frame_kinds[FRAME_KIND_COUNT] = {
    [FRAME_NATIVE] = {"native", ""},
    [FRAME_UNNAMED] = {"unnamed", ""},
    [FRAME_INLINED] = {"inlined", "_[i]"},
    [FRAME_KERNEL] = {"kernel", "_[k]"},
    [FRAME_JIT] = {"jit", "_[j]"},
    [FRAME_GPU] = {"gpu", "_[g]"},
    [FRAME_PYTHON] = {"python", "_[p]", true},
    [FRAME_RUBY] = {"ruby", "_[rb]", true},
    [FRAME_PHP] = {"php", "_[php]", true},
    [FRAME_MARKER] = {"marker", ""},
};
