// The other unit of a relocatable build of the file that it includes.
#define CALLEE
#include "register_limits.cu"
