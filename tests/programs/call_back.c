/* A library for interpreters to call: it works for as long as the function that it calls back. */
#include "burn.h"

void call_back(void (*function)(void));

void call_back(void (*function)(void))
{
    BURN(10);
    function();
    STAY();
}
