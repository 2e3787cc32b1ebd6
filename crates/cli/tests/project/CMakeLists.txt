# An ordinary CUDA project, which knows nothing of anywarp. It links the static runtime and asks for no PTX.
cmake_minimum_required(VERSION 3.18)
project(squares LANGUAGES CXX CUDA)
find_package(CUDAToolkit REQUIRED)
enable_testing()

add_library(square STATIC square.cu)
add_executable(sum sum.cu)
target_link_libraries(sum PRIVATE square)
set_target_properties(square sum PROPERTIES CUDA_SEPARABLE_COMPILATION ON)
add_test(NAME sum COMMAND sum)

add_executable(query query.cpp)
target_link_libraries(query PRIVATE CUDA::cudart_static)
add_test(NAME query COMMAND query)
