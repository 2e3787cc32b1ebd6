/* The runtime's types, without its C++. */
#include <driver_types.h>
#include <library_types.h>
