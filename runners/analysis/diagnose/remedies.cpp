#include "runners/analysis/diagnose/remedies.hpp"

#include <algorithm>
#include <cctype>
#include <vector>

namespace trainbench::inline analysis {
namespace {

using Signs = std::vector<std::string_view>;

struct Known {
  Signs signs;
  const char* remedy;
};

// The first entry that matches wins.
const std::vector<Known> known_remedies{
    {{"copy.deepcopy"},
     "Make the copy once, and update it in place with load_state_dict or torch._foreach_copy_."},
    {{"torch.jit.", "torch.fx."}, "Script or trace the model once, before the loop."},
    {{"reset_parameters", "torch.nn.init.", "from_pretrained"},
     "It builds a module in each step. Build that once, before the loop."},
    {{"serialization.load", "npyio_impl.load", "npyio.load", "read_csv", "json.load",
      "pickle.load"},
     "Load the file once, before the loop."},
    {{"pandas."}, "Turn the table into arrays or tensors once, before the loop, and index those."},
    {{"matplotlib."}, "Draw every few hundred steps, or afterwards from logged values."},
    {{"tensorboard", "wandb.", "mlflow.", "aten::histc", "histogram"},
     "Log every hundred steps or so, and histograms and images more rarely still."},
    {{"_tensor_str", "arrayprint"},
     "It turns tensors into text. Print a few scalars, and only now and then."},
    {{"tokeniz"}, "Tokenise the data once, or a batch at a time in the loader's workers."},
    {{"sklearn.", "torchmetrics."}, "Compute this metric once an epoch, from kept predictions."},
    {{"subprocess.", "multiprocessing.", "concurrent.futures", "os.system"},
     "Start the process or pool once and keep it, or call it more rarely."},
    {{"empty_cache", "synchronize("}, "Take this call out of the loop."},
    {{"sleep("}, "Take the pause out of the loop, or wait on another thread."},
    {{"torch.tensor(", "Tensor(", "as_tensor("},
     "A tensor that is made from a list is converted one number at a time. Use "
     "torch.from_numpy(np.stack(rows)) or torch.stack(rows), or keep the data in one tensor."},
    {{".tolist()"}, "Keep the values in a tensor, and use tensor operations on them."},
    {{"aten::randperm", "shuffle", "permutation", "random.choice"},
     "Shuffle indices once an epoch, or draw a batch's indices with torch.randint."},
    {{"aten::cat", "aten::stack", "concatenate", "np.append", "vstack"},
     "Allocate the result once and fill it in place, or collect the parts and join them once."},
    {{"aten::repeat"}, "Use expand or broadcasting, which copy nothing."},
    {{"_pool2d", "_pool3d", "aten::upsample_"},
     "Give the model and its input torch.channels_last, for which this has a vectorised kernel."},
    {{"aten::bernoulli"},
     "Drawing dropout's mask is slow on a CPU. Use it on fewer or smaller tensors."},
    {{"inspect.", "traceback."}, "Reading the stack is slow. Use sys._getframe, or leave it out."},
    {{"profiler."}, "Switch the profiler off, or give it a schedule that covers only a few steps."},
    {{"aten::sort"}, "If only the first few are needed, use topk."},
    {{"aten::linalg_", "aten::_linalg_"},
     "Decompose less often, or use a cheaper form, such as a solve or a power iteration."},
    {{"aten::select_backward", "aten::slice_backward"},
     "Each index makes a gradient of the whole tensor's size. Split it once, with unbind."},
};

// A sign that ends in a dot must start a module's name, and not match the end of a longer one.
bool shows(std::string_view clues, const Signs& signs) {
  return std::ranges::any_of(signs, [&](std::string_view sign) {
    for (auto at = clues.find(sign); at != clues.npos; at = clues.find(sign, at + 1)) {
      if (!sign.ends_with('.') || at == 0) return true;
      const unsigned char before = clues[at - 1];
      if (before != '_' && std::isalnum(before) == 0) return true;
    }
    return false;
  });
}

}  // namespace

std::string remedy_for(std::string_view clues) {
  const auto found = std::ranges::find_if(
      known_remedies, [&](const Known& mistake) { return shows(clues, mistake.signs); });
  return found == known_remedies.end() ? "" : found->remedy;
}

bool suggests_saving(std::string_view clues) {
  return shows(clues, {"save", "dump", "write", "to_csv", "flush", "fsync", "checkpoint"});
}

}  // namespace trainbench::inline analysis
