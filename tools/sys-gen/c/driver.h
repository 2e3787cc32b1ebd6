/* Everything that libcuda exports. */
#include "graphics.h"
#include <cuda.h>
#include <cudaGL.h>
#include <cudaEGL.h>
#include <cudaVDPAU.h>
#include <cudaTypedefs.h>
#include <cudaGLTypedefs.h>
#include <cudaEGLTypedefs.h>
#include <cudaVDPAUTypedefs.h>

/* The profiler's header comes in another package. */
CUresult cuProfilerInitialize(const char *configFile, const char *outputFile, unsigned int outputMode);
CUresult cuProfilerStart(void);
CUresult cuProfilerStop(void);
typedef CUresult (*PFN_cuProfilerInitialize_v4000)(void);
typedef CUresult (*PFN_cuProfilerStart_v4000)(void);
typedef CUresult (*PFN_cuProfilerStop_v4000)(void);
