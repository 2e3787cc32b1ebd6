# An ordinary CUDA project, which knows nothing of anywarp. It links the static runtime and asks for no PTX.
NVCC := $(CUDA_HOME)/bin/nvcc
FLAGS := -Werror all-warnings -cudart static -gencode arch=compute_80,code=sm_80

test: sum query
	./sum
	./query

sum: sum.o square.o
	$(NVCC) $(FLAGS) $^ -o $@

%.o: %.cu
	$(NVCC) $(FLAGS) -dc $<

query: query.cpp
	$(CXX) $< -o $@ -I$(CUDA_HOME)/include -L$(CUDA_HOME)/lib -Wl,-Bstatic -lcudart_static -Wl,-Bdynamic -ldl -lrt
