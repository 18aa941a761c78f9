# The CPU's part of the PyTorch in the folder TRAINBENCH_CPU_TORCH. The CMake files of PyPI's usual
# wheel insist on the CUDA toolkit, which most machines that have that wheel lack.
set(root ${TRAINBENCH_CPU_TORCH})
add_library(torch INTERFACE IMPORTED)
target_include_directories(torch INTERFACE ${root}/include ${root}/include/torch/csrc/api/include)
target_link_libraries(torch INTERFACE ${root}/lib/libtorch_cpu.so ${root}/lib/libc10.so)
target_link_options(torch INTERFACE LINKER:--allow-shlib-undefined)
