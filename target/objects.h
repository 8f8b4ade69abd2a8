/* Samples the objects that an interpreter makes without malloc(). Its hook can be set only once it
 * has started, and only from its own loop: so the allocator's calls watch for the start, and then
 * ask it for a call at its next safe point. */
#pragma once

#include <stdbool.h>

struct object_source {
    /* Looks up the interpreter's functions; false if the program has none. */
    bool (*find)(void);
    /* False while the interpreter cannot be asked yet. It is called within malloc(). */
    bool (*ask_to_hook)(void);
};

extern const struct object_source python_objects, ruby_objects;

/* At the start. An interpreter that is loaded later is not found. */
void objects_find(void);

/* True if the next allocation should call it again. */
bool objects_poll(void);
