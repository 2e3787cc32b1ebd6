/* The complex types, without their arithmetic. */
#include <vector_types.h>
typedef float2 cuFloatComplex;
typedef float2 cuComplex;
typedef double2 cuDoubleComplex;
