/* A library whose one exported function spends its time in two that are not. */
#include "burn.h"

#ifndef NAME
#define NAME plugin_work
#endif
#define DEFINE_NAMED_BURNER(name) DEFINE_BURNER(name)

FRAME void plugin_small(void)
{
    STAY();
}

static DEFINE_NAMED_BURNER(NAME);
static DEFINE_BURNER(plugin_helper);

FRAME void plugin_run(int ms)
{
    NAME(3 * ms / 4);
    plugin_helper(ms / 4);
    STAY();
}
