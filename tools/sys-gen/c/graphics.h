/* The few OpenGL, EGL and VDPAU types that CUDA's interop headers name, so that their SDKs are not needed. */
#include <stdint.h>
typedef unsigned int GLuint;
typedef unsigned int GLenum;
typedef int32_t EGLint;
typedef void *EGLImageKHR;
typedef void *EGLStreamKHR;
typedef void *EGLSyncKHR;
typedef uint32_t VdpDevice;
typedef uint32_t VdpVideoSurface;
typedef uint32_t VdpOutputSurface;
typedef void VdpGetProcAddress;
