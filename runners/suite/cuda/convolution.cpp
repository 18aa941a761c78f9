// cuDNN's descriptor calls are deprecated since version 9, but only they take a pointer offset and
// strides, which is how the reported binding looped over groups.
#include <array>
#include <memory>

#include <ATen/ATen.h>
#include <c10/cuda/CUDAGuard.h>
#include <c10/cuda/CUDAStream.h>
#include <cudnn.h>
#include <torch/csrc/autograd/custom_function.h>

#include "runners/suite/cuda/cuda.hpp"
#include "runners/suite/cuda/group_layout.hpp"
#include "runners/suite/direct_call.hpp"

namespace trainbench::cuda {
namespace {

using at::Tensor;

constexpr std::size_t max_workspace_bytes = std::size_t{1} << 30;
constexpr float one = 1;
constexpr float zero = 0;

#define CHECK_CUDNN(call)                                                                   \
  do {                                                                                      \
    const cudnnStatus_t status = (call);                                                    \
    TORCH_CHECK(status == CUDNN_STATUS_SUCCESS, cudnnGetErrorString(status), " in " #call); \
  } while (false)

template <typename Handle>
std::shared_ptr<Handle> create(cudnnStatus_t (*make)(Handle**), cudnnStatus_t (*destroy)(Handle*)) {
  Handle* handle = nullptr;
  CHECK_CUDNN(make(&handle));
  return {handle, [destroy](Handle* made) {
            if (destroy(made) != CUDNN_STATUS_SUCCESS) {
              TORCH_WARN("cuDNN could not free a handle");
            }
          }};
}

Dimensions dimensions_of(const Tensor& tensor) {
  TORCH_CHECK(tensor.is_cuda() && tensor.dim() == 4 && tensor.is_contiguous() &&
                  tensor.scalar_type() == at::kFloat && tensor.numel() <= INT_MAX,
              "direct cuDNN calls take contiguous 4-D float32 CUDA tensors of under 2^31 elements");
  return {tensor.size(0), tensor.size(1), tensor.size(2), tensor.size(3)};
}

std::array<int, 4> as_ints(const Dimensions& d) {
  return {static_cast<int>(d[0]), static_cast<int>(d[1]), static_cast<int>(d[2]),
          static_cast<int>(d[3])};
}

auto describe_activations(const GroupSlice& slice) {
  auto descriptor = create(cudnnCreateTensorDescriptor, cudnnDestroyTensorDescriptor);
  const auto [n, c, h, w] = as_ints(slice.sizes);
  const auto [n_stride, c_stride, h_stride, w_stride] = as_ints(slice.strides);
  CHECK_CUDNN(cudnnSetTensor4dDescriptorEx(descriptor.get(), CUDNN_DATA_FLOAT, n, c, h, w, n_stride,
                                           c_stride, h_stride, w_stride));
  return descriptor;
}

auto describe_weight(const GroupSlice& slice) {
  auto descriptor = create(cudnnCreateFilterDescriptor, cudnnDestroyFilterDescriptor);
  const auto [k, c, h, w] = as_ints(slice.sizes);
  CHECK_CUDNN(cudnnSetFilter4dDescriptor(descriptor.get(), CUDNN_DATA_FLOAT, CUDNN_TENSOR_NCHW, k,
                                         c, h, w));
  return descriptor;
}

// A step's forward and backward passes never run at once, so they can share a handle.
cudnnHandle_t handle_on_current_stream() {
  static auto* const handle = [] {
    cudnnHandle_t made = nullptr;
    CHECK_CUDNN(cudnnCreate(&made));
    return made;
  }();
  CHECK_CUDNN(cudnnSetStream(handle, c10::cuda::getCurrentCUDAStream()));
  return handle;
}

struct Problem {
  Dimensions input;
  Dimensions weight;
  std::int64_t stride;
  std::int64_t padding;
  std::int64_t groups;
  std::int64_t calls;
  bool tf32;

  auto operator<=>(const Problem&) const = default;

  [[nodiscard]] Dimensions output() const {
    const auto side = [&](int d) { return (input[d] + 2 * padding - weight[d]) / stride + 1; };
    return {input[0], weight[0], side(2), side(3)};
  }
};

class Convolution {
 public:
  explicit Convolution(const Problem& problem)
      : problem_(problem),
        input_(slice_into(problem.calls, 1, problem.input)),
        weight_(slice_into(problem.calls, 0, problem.weight)),
        output_(slice_into(problem.calls, 1, problem.output())),
        flops_(2.0 * static_cast<double>(c10::multiply_integers(output_.sizes) * problem.weight[1] *
                                         problem.weight[2] * problem.weight[3])) {
    const auto padding = static_cast<int>(problem.padding);
    const auto stride = static_cast<int>(problem.stride);
    CHECK_CUDNN(cudnnSetConvolution2dDescriptor(conv_.get(), padding, padding, stride, stride, 1, 1,
                                                CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT));
    CHECK_CUDNN(cudnnSetConvolutionGroupCount(conv_.get(),
                                              static_cast<int>(problem.groups / problem.calls)));
    // The default math allows TF32, as LibTorch's convolutions do unless told otherwise.
    CHECK_CUDNN(cudnnSetConvolutionMathType(conv_.get(),
                                            problem.tf32 ? CUDNN_DEFAULT_MATH : CUDNN_FMA_MATH));
    forward_ = choose(cudnnGetConvolutionForwardAlgorithm_v7,
                      cudnnGetConvolutionForwardWorkspaceSize, x_.get(), w_.get(), y_.get());
    to_input_ = choose(cudnnGetConvolutionBackwardDataAlgorithm_v7,
                       cudnnGetConvolutionBackwardDataWorkspaceSize, w_.get(), y_.get(), x_.get());
    to_weight_ =
        choose(cudnnGetConvolutionBackwardFilterAlgorithm_v7,
               cudnnGetConvolutionBackwardFilterWorkspaceSize, x_.get(), y_.get(), w_.get());
  }

  [[nodiscard]] Tensor forward(const Tensor& input, const Tensor& weight) const {
    auto output = input.new_empty(problem_.output());
    for_each_group("direct::cudnnConvolutionForward", input, weight, output, [&](const Group& g) {
      return cudnnConvolutionForward(g.cudnn, &one, x_.get(), g.x, w_.get(), g.w, conv_.get(),
                                     forward_, g.space, workspace_bytes_, &zero, y_.get(), g.y);
    });
    return output;
  }

  [[nodiscard]] std::pair<Tensor, Tensor> backward(const Tensor& input, const Tensor& weight,
                                                   const Tensor& gradient) const {
    const auto at_input = at::empty_like(input);
    const auto at_weight = at::empty_like(weight);
    for_each_group("direct::cudnnConvolutionBackwardData", at_input, weight, gradient,
                   [&](const Group& g) {
                     return cudnnConvolutionBackwardData(g.cudnn, &one, w_.get(), g.w, y_.get(),
                                                         g.y, conv_.get(), to_input_, g.space,
                                                         workspace_bytes_, &zero, x_.get(), g.x);
                   });
    for_each_group("direct::cudnnConvolutionBackwardFilter", input, at_weight, gradient,
                   [&](const Group& g) {
                     return cudnnConvolutionBackwardFilter(g.cudnn, &one, x_.get(), g.x, y_.get(),
                                                           g.y, conv_.get(), to_weight_, g.space,
                                                           workspace_bytes_, &zero, w_.get(), g.w);
                   });
    return {at_input, at_weight};
  }

 private:
  struct Group {
    cudnnHandle_t cudnn;
    void* space;
    float* x;
    float* w;
    float* y;
  };

  void for_each_group(const char* name, const Tensor& x, const Tensor& w, const Tensor& y,
                      const auto& call) const {
    auto* const cudnn = handle_on_current_stream();
    const auto workspace =
        x.new_empty({static_cast<std::int64_t>(workspace_bytes_)}, x.options().dtype(at::kByte));
    for (std::int64_t g = 0; g < problem_.calls; ++g) {
      const Group group{cudnn, workspace.data_ptr(), x.data_ptr<float>() + g * input_.step,
                        w.data_ptr<float>() + g * weight_.step,
                        y.data_ptr<float>() + g * output_.step};
      direct_call(name, flops_, [&] { CHECK_CUDNN(call(group)); });
    }
  }

  // Picks cuDNN's first suggestion that supports these strides and math within the workspace limit.
  template <typename A, typename B, typename C, typename Suggestion>
  decltype(Suggestion::algo) choose(cudnnStatus_t (*suggest)(cudnnHandle_t, A, B,
                                                             cudnnConvolutionDescriptor_t, C, int,
                                                             int*, Suggestion*),
                                    auto workspace_for, A a, B b, C c) {
    std::array<Suggestion, 16> suggestions{};
    int count = 0;
    auto* const cudnn = handle_on_current_stream();
    CHECK_CUDNN(suggest(cudnn, a, b, conv_.get(), c, static_cast<int>(suggestions.size()), &count,
                        suggestions.data()));
    for (int i = 0; i < count; ++i) {
      std::size_t bytes = 0;
      if (suggestions[i].status == CUDNN_STATUS_SUCCESS &&
          workspace_for(cudnn, a, b, conv_.get(), c, suggestions[i].algo, &bytes) ==
              CUDNN_STATUS_SUCCESS &&
          bytes <= max_workspace_bytes) {
        workspace_bytes_ = std::max(workspace_bytes_, bytes);
        return suggestions[i].algo;
      }
    }
    TORCH_CHECK(false, "none of cuDNN's ", count,
                " algorithms takes this convolution in 1 GiB of workspace");
  }

  Problem problem_;
  GroupSlice input_, weight_, output_;
  double flops_;  // Each call does this many.
  std::shared_ptr<cudnnTensorStruct> x_ = describe_activations(input_);
  std::shared_ptr<cudnnFilterStruct> w_ = describe_weight(weight_);
  std::shared_ptr<cudnnTensorStruct> y_ = describe_activations(output_);
  std::shared_ptr<cudnnConvolutionStruct> conv_ =
      create(cudnnCreateConvolutionDescriptor, cudnnDestroyConvolutionDescriptor);
  std::size_t workspace_bytes_ = 256;  // The workspace is never empty, so it is never null.
  cudnnConvolutionFwdAlgo_t forward_{};
  cudnnConvolutionBwdDataAlgo_t to_input_{};
  cudnnConvolutionBwdFilterAlgo_t to_weight_{};
};

// The plans are never freed, because CUDA may have shut down before a static's destructor runs.
const Convolution& plan_for(const Tensor& input, const Tensor& weight, at::IntArrayRef settings) {
  static auto* const plans = new std::map<Problem, Convolution>;
  const Problem problem{dimensions_of(input),
                        dimensions_of(weight),
                        settings[0],
                        settings[1],
                        settings[2],
                        settings[3],
                        at::globalContext().allowTF32CuDNN()};
  return plans->try_emplace(problem, problem).first->second;
}

struct DirectConvolution : torch::autograd::Function<DirectConvolution> {
  using Context = torch::autograd::AutogradContext;

  // The settings are the stride, the padding, the groups and the calls.
  static Tensor forward(Context* context, const Tensor& input, const Tensor& weight,
                        at::IntArrayRef settings) {
    const c10::cuda::CUDAGuard on_its_device(input.device());
    context->save_for_backward({input, weight});
    context->saved_data["settings"] = settings.vec();
    return plan_for(input, weight, settings).forward(input, weight);
  }

  static std::vector<Tensor> backward(Context* context, const std::vector<Tensor>& gradients) {
    const auto saved = context->get_saved_variables();
    const auto settings = context->saved_data["settings"].toIntVector();
    const auto [at_input, at_weight] = plan_for(saved[0], saved[1], settings)
                                           .backward(saved[0], saved[1], gradients[0].contiguous());
    return {at_input, at_weight, {}};
  }
};

}  // namespace

Tensor convolve_grouped(const Tensor& input, const Tensor& weight, std::int64_t stride,
                        std::int64_t padding, std::int64_t groups) {
  return DirectConvolution::apply(input, weight, at::IntArrayRef{stride, padding, groups, 1});
}

Tensor convolve_per_group(const Tensor& input, const Tensor& weight, std::int64_t stride,
                          std::int64_t padding, std::int64_t groups) {
  return DirectConvolution::apply(input, weight, at::IntArrayRef{stride, padding, groups, groups});
}

}  // namespace trainbench::cuda
