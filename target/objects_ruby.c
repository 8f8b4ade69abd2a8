/* Samples Ruby's objects at its NEWOBJ event. Nothing here may make an object itself. */
#include <dlfcn.h>

#include "capture.h"
#include "heap_choice.h"
#include "objects.h"
#include "walk/ruby.h"

enum {
    EVENT_NEW_OBJECT = 0x100000,
    HOOK_IS_SAFE = 1,
    HOOK_TAKES_RAW_ARGUMENT = 4,
    RUBY_TRUE = 0x14,
    TYPE_CLASS = 2,
    TYPE_DATA = 0xc,
    TYPE_INCLUDED_MODULE = 0x1c,
    /* The least that an object takes. Nothing may be asked of one that is being made. */
    OBJECT_BYTES = 40,
};

struct object {
    uint64_t flags;
    struct object *klass;
};

static struct object *const *program_name;
/* Only for 3.1 and 3.2, which crash if a second Ractor starts while any such hook is set. */
static struct object *const *ractor_class;
static uintptr_t (*inherits)(struct object *klass, struct object *from);
static int (*is_ruby_thread)(void);
static int (*postpone)(unsigned flags, void (*job)(void *), void *argument);
static void (*add_event_hook)(void (*hook)(uintptr_t, void *), uint32_t events, uintptr_t data,
                              int flags);
static int (*remove_event_hook)(void (*hook)(uintptr_t, void *));
static struct object *(*object_of_event)(void *event);
static struct object *(*real_class)(struct object *klass);
static struct object *(*name_of_class)(struct object *klass);
static const char *(*text_of)(struct object **string);

static bool has_type(const struct object *object, unsigned type)
{
    return (uintptr_t)object > UINT8_MAX && (object->flags & RUBY_TYPE_MASK) == type;
}

static const char *class_name(const struct object *object)
{
    bool is_internal =
        has_type(object, RUBY_TYPE_INTERNAL) || has_type(object, TYPE_INCLUDED_MODULE);
    struct object *klass =
        !is_internal && has_type(object->klass, TYPE_CLASS) ? real_class(object->klass) : NULL;
    if (!has_type(klass, TYPE_CLASS))
        return "[internal]";
    struct object *name = name_of_class(klass);
    return has_type(name, RUBY_TYPE_STRING) ? text_of(&name) : "[anonymous]";
}

__attribute__((noinline)) static void report(void *event, const void *caller)
{
    unsigned widening;
    if (!heap_choose(OBJECT_BYTES, caller, &widening))
        return;
    struct heap_object sampled;
    zero_bytes(&sampled, sizeof(sampled));
    sampled.block = (struct heap_block){0, OBJECT_BYTES, widening};
    const char *name = class_name(object_of_event(event));
    for (size_t i = 0; i + 1 < CLASS_NAME_BYTES && name[i]; i++)
        sampled.class_name[i] = name[i];
    if (!capture_record(RECORD_ALLOCATION_SNAPSHOT, &sampled, sizeof(sampled)))
        library.channel->lost_allocations++;
}

static bool is_ractor(const struct object *object)
{
    return has_type(object, TYPE_DATA) && has_type(object->klass, TYPE_CLASS) &&
           inherits(object->klass, *ractor_class) == RUBY_TRUE;
}

static void on_new_object(uintptr_t data, void *event)
{
    uint64_t left;
    if (ractor_class && is_ractor(object_of_event(event)))
        remove_event_hook(on_new_object);
    else if (heap_passes(OBJECT_BYTES, &left))
        bytes_to_point = left;
    else
        report(event, __builtin_return_address(0));
}

static void hook(void *unused)
{
    add_event_hook(on_new_object, EVENT_NEW_OBJECT, 0, HOOK_IS_SAFE | HOOK_TAKES_RAW_ARGUMENT);
}

static bool find(void)
{
    const int *version = dlsym(RTLD_DEFAULT, "ruby_api_version");
    int number = version ? version[0] * 100 + version[1] : 0;
    return number >= 301 && (number >= 303 || (ractor_class = dlsym(RTLD_DEFAULT, "rb_cRactor"))) &&
           (inherits = dlsym(RTLD_DEFAULT, "rb_class_inherited_p")) &&
           (remove_event_hook = dlsym(RTLD_DEFAULT, "rb_remove_event_hook")) &&
           (program_name = dlsym(RTLD_DEFAULT, "rb_argv0")) &&
           (is_ruby_thread = dlsym(RTLD_DEFAULT, "ruby_native_thread_p")) &&
           (postpone = dlsym(RTLD_DEFAULT, "rb_postponed_job_register_one")) &&
           (add_event_hook = dlsym(RTLD_DEFAULT, "rb_add_event_hook2")) &&
           (object_of_event = dlsym(RTLD_DEFAULT, "rb_tracearg_object")) &&
           (real_class = dlsym(RTLD_DEFAULT, "rb_class_real")) &&
           (name_of_class = dlsym(RTLD_DEFAULT, "rb_mod_name")) &&
           (text_of = dlsym(RTLD_DEFAULT, "rb_string_value_ptr"));
}

/* The name is set once the interpreter is complete, before it reads its options. */
static bool ask_to_hook(void)
{
    return *program_name && is_ruby_thread() && postpone(0, hook, NULL);
}

const struct object_source ruby_objects = {find, ask_to_hook};
