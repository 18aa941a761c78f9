// Writes what the C++ side computes as a file that torch.load reads, for the Python tests.
// Usage: reference-dump OUT model NAME | reference-dump OUT data FOLDER
#include <fstream>

#include <torch/csrc/jit/serialization/pickle.h>

#include "reference_models/networks/classifiers.hpp"
#include "reference_models/training/recipes.hpp"
#include "runners/suite/worker/observer.hpp"

namespace trainbench::dump {

using at::Tensor;
using Dump = c10::Dict<std::string, std::vector<Tensor>>;

std::vector<Tensor> copies(std::vector<Tensor> tensors) {
  for (auto& tensor : tensors) tensor = tensor.detach().clone();
  return tensors;
}

// `run` returns the loss and then the outputs.
Dump trace(torch::nn::Module& model, std::int64_t side,
           const std::function<std::vector<Tensor>(const Tensor&)>& run) {
  model.to(at::kDouble);
  const auto input = at::rand({3, 3, side, side}, at::kDouble);
  run(at::rand_like(input));  // sets Glow's ActNorm, and moves statistics off their first values
  Dump dump;
  dump.insert("input", std::vector{input});
  dump.insert("parameters", copies(model.parameters()));
  dump.insert("buffers", copies(model.buffers()));
  std::vector<Tensor> outputs;
  MemoryMeter memory(at::kCPU);
  const auto step = [&] {
    outputs = run(input);
    outputs.front().backward();
  };
  dump.insert("flops", std::vector{at::scalar_tensor(observe(step, 1, at::kCPU, memory).work.flops,
                                                     at::kDouble)});
  dump.insert("outputs", copies(outputs));
  dump.insert("gradients", gradients_of(model.parameters()));
  dump.insert("buffers_after", copies(model.buffers()));
  return dump;
}

Dump model(const std::string& name) {
  at::manual_seed(0);
  if (name == "glow") {
    Glow glow({.depth = 2});
    return trace(glow, 32, [&](const Tensor& x) {
      auto [outputs, loss] = glow.forward(x);
      outputs.insert(outputs.begin(), loss);
      return outputs;
    });
  }
  if (name == "vqvae") {
    VqVae vqvae;
    return trace(vqvae, 32, [&](const Tensor& x) {
      const auto output = vqvae.forward(x);
      return std::vector{output.loss(), output.reconstruction};
    });
  }
  const auto network =
      name == "resnet9" ? resnet9()
      : name == "fast"  ? fast_cifar_net()
      : name == "resnet50"
          ? resnext({})
          : resnext({.groups = 32,
                     .inner_width = 128,
                     .convolve = name == "resnext_loop" ? convolve_per_group : convolve_grouped});
  return trace(*network, name.starts_with("resnext") || name == "resnet50" ? 64 : 32,
               [&](const Tensor& x) {
                 const auto logits = network->forward(x);
                 return std::vector{at::cross_entropy_loss(logits, at::arange(3)), logits};
               });
}

Dump data(const std::string& folder) {
  const auto dataset = open_dataset(folder);
  Dump dump;
  for (const auto& [name, set] :
       {std::pair("train", dataset.train), std::pair("test", dataset.test)}) {
    const auto batch = batches_of(set, {.size = std::min<std::int64_t>(set.size(), 100)})(0);
    dump.insert(name, std::vector{batch.images, batch.labels});
  }
  return dump;
}

}  // namespace trainbench::dump

int main(int argc, char** argv) {
  const std::vector<std::string> words(argv, argv + argc);
  const auto bytes = torch::jit::pickle_save(
      (words.at(2) == "model" ? trainbench::dump::model : trainbench::dump::data)(words.at(3)));
  return std::ofstream(words[1], std::ios::binary).write(bytes.data(), std::ssize(bytes)) ? 0 : 1;
}
