add_library(trainbench_models STATIC
  data/batches.cpp data/cifar10.cpp data/class_folders.cpp data/dataset.cpp data/generated.cpp
  data/idx.cpp data/image.cpp data/loaders.cpp data/transfer.cpp
  glow/batched_mixing.cpp glow/flow_step.cpp glow/glow.cpp glow/looped_mixing.cpp
  networks/classifiers.cpp networks/convolution_relu.cpp networks/layers.cpp networks/vqvae.cpp
  training/optimizers.cpp training/precision.cpp training/recipes.cpp training/trainer.cpp)
add_library(trainbench::models ALIAS trainbench_models)
trainbench_libtorch_target(trainbench_models)
# These include nothing of LibTorch.
trainbench_optimise_fully(data/cifar10.cpp data/class_folders.cpp data/generated.cpp data/idx.cpp)
target_include_directories(trainbench_models SYSTEM PRIVATE ${TURBOJPEG_INCLUDE_DIR})
target_link_libraries(trainbench_models
  PRIVATE PNG::PNG ${TURBOJPEG_LIBRARY} Threads::Threads ZLIB::ZLIB)
