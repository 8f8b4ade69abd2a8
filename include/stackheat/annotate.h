/* Lets a program tell stackheat what it is doing. For C and C++; there is nothing to link.
 *
 * Each call costs one branch unless the program was started by `stackheat record`, and nothing at
 * all with STACKHEAT_DISABLE defined. All may be called from any thread and from a signal handler,
 * and leave errno alone. Texts are copied, and cut at 255 bytes. */
#ifndef STACKHEAT_ANNOTATE_H
#define STACKHEAT_ANNOTATE_H

#ifdef __cplusplus
extern "C" {
#endif

/* Not for programs to use. The numbers never change. */
enum stackheat_annotation {
    STACKHEAT_ANNOTATION_PUSH = 1,
    STACKHEAT_ANNOTATION_POP = 2,
    STACKHEAT_ANNOTATION_MARK = 3,
    STACKHEAT_ANNOTATION_LABEL = 4,
    STACKHEAT_ANNOTATION_PAUSE = 5,
    STACKHEAT_ANNOTATION_RESUME = 6
};
typedef void stackheat_annotate_function(int what, const char *name, const char *value);

#if defined(STACKHEAT_DISABLE) || !defined(__linux__) || !defined(__GNUC__)

static __inline stackheat_annotate_function *stackheat_annotator(void)
{
    return 0;
}

#else

/* The library that `record` preloads defines this, and without it the address is null. */
extern stackheat_annotate_function stackheat_annotate __attribute__((weak, visibility("default")));

static __inline stackheat_annotate_function *stackheat_annotator(void)
{
#if defined(__x86_64__) && !defined(__PIC__)
    /* Left to itself, the compiler would let the linker settle on null. */
    stackheat_annotate_function *function;
    __asm__(".weak stackheat_annotate\n\t"
            "{movq stackheat_annotate@GOTPCREL(%%rip), %0|"
            "mov %0, QWORD PTR stackheat_annotate@GOTPCREL[rip]}"
            : "=r"(function));
    return function;
#else
    return stackheat_annotate;
#endif
}

#endif

/* Whether a profiler is listening, so that a costly name need not be composed in vain. */
static __inline int stackheat_is_active(void)
{
    return stackheat_annotator() != 0;
}

static __inline void stackheat_send(int what, const char *name, const char *value)
{
    stackheat_annotate_function *function = stackheat_annotator();
    if (function)
        function(what, name, value);
}

/* Begins a range on the calling thread. Ranges nest. The thread's samples get the innermost one's
 * name as the label `range`. */
static __inline void stackheat_range_push(const char *name)
{
    stackheat_send(STACKHEAT_ANNOTATION_PUSH, name, 0);
}

/* Ends the calling thread's innermost range. */
static __inline void stackheat_range_pop(void)
{
    stackheat_send(STACKHEAT_ANNOTATION_POP, 0, 0);
}

/* Names this moment. */
static __inline void stackheat_mark(const char *name)
{
    stackheat_send(STACKHEAT_ANNOTATION_MARK, name, 0);
}

/* Puts a label on the calling thread's samples from now on. A null or empty value takes it off. */
static __inline void stackheat_set_label(const char *key, const char *value)
{
    stackheat_send(STACKHEAT_ANNOTATION_LABEL, key, value);
}

/* Leaves the whole process out of the recording until stackheat_resume(). They do not nest. */
static __inline void stackheat_pause(void)
{
    stackheat_send(STACKHEAT_ANNOTATION_PAUSE, 0, 0);
}

static __inline void stackheat_resume(void)
{
    stackheat_send(STACKHEAT_ANNOTATION_RESUME, 0, 0);
}

#ifdef __cplusplus
}
#endif

#endif
