/* Makes the plan for a PHP process, and names its functions. */
#include "walk/php.h"

#include "base/macros.h"
#include "runtime/interpreter.h"
#include "runtime/memory.h"

/* No variable tells the version, but every build has this header. */
#define VERSION_HEADER "X-Powered-By: PHP/"

enum {
    MAX_FRAMES_TRIED = 16
};

static const struct php_offsets versions[] = {
#include "runtime/php_offsets.inc"
};

static bool identify(struct interpreter *interpreter)
{
    const struct elf_image *image = interpreter->mapping.module->image;
    struct cursor text = elf_section_bytes(image, elf_section(image, ".rodata"));
    const uint8_t *header = cursor_left(&text) ? memmem(text.at, cursor_left(&text), VERSION_HEADER,
                                                        strlen(VERSION_HEADER))
                                               : NULL;
    cursor_bytes(&text, header ? header - text.at + strlen(VERSION_HEADER) : cursor_left(&text));
    uint32_t number = interpreter_read_version(interpreter, text);
    interpreter->plan.language = WALK_PHP;
    interpreter_add_loop(interpreter, interpreter_symbol(interpreter, "execute_ex"));
    if (!interpreter_symbol(interpreter, "executor_globals")) {
        size_t length = strlen(interpreter->version);
        snprintf(interpreter->version + length, sizeof(interpreter->version) - length, " ZTS");
        return false;
    }
    for (size_t i = 0; i < ARRAY_SIZE(versions); i++) {
        if (versions[i].version == (number >> 16) * 100 + (number >> 8 & 0xff))
            interpreter->plan.php.at = versions[i];
    }
    return interpreter->plan.php.at.version;
}

/* A function in PHP has a file, and its last instruction does not come before its first line. */
static bool shows_sound_frame(struct walk *walk, const struct walk_plan *plan)
{
    const struct php_offsets *at = &plan->php.at;
    php_begin(walk, plan);
    for (int tries = 0; walk->next && tries < MAX_FRAMES_TRIED; tries++) {
        struct walk_frame frame = {0};
        walk->failed = false;
        if (php_step(walk, plan, &frame) != WALK_GAVE_FRAME)
            return false;
        if (!frame.code || walk_u8(walk, frame.code) == PHP_FUNCTION_IN_C)
            continue;
        uint64_t size = walk_u32(walk, frame.code + at->function_size);
        uint64_t last =
            walk_u64(walk, frame.code + at->function_code) + (size - 1) * at->instruction_size;
        return walk_u32(walk, last + at->instruction_line) >=
                   walk_u32(walk, frame.code + at->function_first_line) &&
               !walk->failed;
    }
    return false;
}

static bool probe(struct interpreter *interpreter, struct walk *walk)
{
    struct walk_plan *plan = &interpreter->plan;
    struct php_layout *layout = &plan->php;
    const struct php_offsets *at = &layout->at;
    layout->frame = interpreter_symbol(interpreter, "executor_globals") + at->globals_frame;
    layout->thread_pointer = walk->thread_pointer;
    /* A request may be over before the recorder could look at it. So an idle process has the
     * benefit of the doubt, and its frames are checked as they are walked. */
    bool is_idle = !walk_u64(walk, layout->frame) && !walk->failed && !interpreter->is_second_try;
    if (!walk->thread_pointer || !(is_idle || shows_sound_frame(walk, plan)))
        return false;
    /* No function gives the flag, but one gives each of its neighbours. */
    uint32_t mask;
    uint64_t before = interpreter_find_flag(interpreter, walk, "gc_enabled", &mask);
    uint64_t after = interpreter_find_flag(interpreter, walk, "gc_protected", &mask);
    layout->collecting = after == before + 2 ? before + 1 : 0;
    const struct excerpt_rule excerpts[] = {
        {.size = 256},
        {0, at->function_name, 512},
        {0, at->function_file, 1024},
        {0, at->function_class, 32},
        {3, at->class_name, 512},
    };
    memcpy(plan->excerpts, excerpts, sizeof(excerpts));
    return true;
}

/* Up to a NUL: the name of an anonymous class goes on with its place. */
static bool append_text(struct walk *walk, uint64_t object, struct buffer *room, struct buffer *to)
{
    struct walk_text text = php_text(walk, object);
    if (walk->failed ||
        !script_read_bytes(walk, text.address, MIN(text.size, MAX_SCRIPT_NAME_BYTES), room))
        return false;
    buffer_append_string(to, buffer_string(room));
    return true;
}

static struct error *describe(const struct interpreter *interpreter, struct walk *walk,
                              const struct walk_frame *frame, struct function_text *ret)
{
    const struct php_offsets *at = &interpreter->plan.php.at;
    uint64_t name = walk_u64(walk, frame->code + at->function_name);
    uint64_t owner = name ? walk_u64(walk, frame->code + at->function_class) : 0;
    if (owner && append_text(walk, walk_u64(walk, owner + at->class_name), &ret->bytes, &ret->name))
        buffer_append_string(&ret->name, "::");
    if (name)
        append_text(walk, name, &ret->bytes, &ret->name);
    else
        buffer_append_string(&ret->name, "{main}");
    if (walk_u8(walk, frame->code) != PHP_FUNCTION_IN_C)
        append_text(walk, walk_u64(walk, frame->code + at->function_file), &ret->bytes, &ret->file);
    ret->has_name = ret->has_lines = !walk->failed;
    ret->positions_are_lines = true;
    return NULL;
}

const struct runtime php_runtime = {
    .name = "PHP",
    .versions = "8.2 to 8.6 without ZTS",
    .frame_kind = FRAME_PHP,
    .marker = "zend_execute_scripts",
    .file_prefix = "php",
    .symbol_prefixes = (const char *const[]){"zend_", "_zend_", "ZEND_", "php_", "zif_", NULL},
    .hides_root = true,
    .identify = identify,
    .probe = probe,
    .describe = describe,
};
