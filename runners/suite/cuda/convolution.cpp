// cuDNN's descriptor calls are deprecated since version 9, but only they take a pointer offset and
// strides, which is how the reported binding looped over groups.
#include <array>
#include <memory>

#include <ATen/ATen.h>
#include <c10/cuda/CUDAGuard.h>
#include <c10/cuda/CUDAStream.h>
#include <cudnn.h>

#include "runners/suite/cuda/cuda.hpp"
#include "runners/suite/cuda/group_layout.hpp"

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

GroupSlice slice_of(const Tensor& tensor, int dimension, std::int64_t parts) {
  TORCH_CHECK(tensor.is_cuda() && tensor.dim() == 4 && tensor.is_contiguous() &&
                  tensor.scalar_type() == at::kFloat && tensor.numel() <= INT_MAX,
              "direct cuDNN calls take contiguous 4-D float32 CUDA tensors of under 2^31 elements");
  return slice_into(parts, dimension,
                    {tensor.size(0), tensor.size(1), tensor.size(2), tensor.size(3)});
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

class Convolution {
 public:
  Convolution(const ConvolutionOperands& operands, std::int64_t calls)
      : o_(operands),
        calls_(calls),
        input_(slice_of(o_.input, 1, calls)),
        weight_(slice_of(o_.weight, 0, calls)),
        output_(slice_of(o_.output_gradient, 1, calls)) {
    const auto padding = static_cast<int>(o_.weight.size(2) / 2);
    CHECK_CUDNN(cudnnSetConvolution2dDescriptor(conv_.get(), padding, padding, 1, 1, 1, 1,
                                                CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT));
    CHECK_CUDNN(cudnnSetConvolutionGroupCount(conv_.get(), static_cast<int>(o_.groups / calls)));
    // The default math allows TF32, as LibTorch's convolutions do unless told otherwise.
    CHECK_CUDNN(cudnnSetConvolutionMathType(
        conv_.get(), at::globalContext().allowTF32CuDNN() ? CUDNN_DEFAULT_MATH : CUDNN_FMA_MATH));
    forward_ = choose(cudnnGetConvolutionForwardAlgorithm_v7,
                      cudnnGetConvolutionForwardWorkspaceSize, x_.get(), w_.get(), y_.get());
    to_input_ = choose(cudnnGetConvolutionBackwardDataAlgorithm_v7,
                       cudnnGetConvolutionBackwardDataWorkspaceSize, w_.get(), y_.get(), x_.get());
    to_weight_ =
        choose(cudnnGetConvolutionBackwardFilterAlgorithm_v7,
               cudnnGetConvolutionBackwardFilterWorkspaceSize, x_.get(), y_.get(), w_.get());
  }

  std::vector<Tensor> run() const {
    auto* const cudnn = handle_.get();
    CHECK_CUDNN(cudnnSetStream(cudnn, c10::cuda::getCurrentCUDAStream()));
    const auto output = at::empty_like(o_.output_gradient);
    const auto input_gradient = at::empty_like(o_.input);
    const auto weight_gradient = at::empty_like(o_.weight);
    const auto workspace = at::empty({static_cast<std::int64_t>(workspace_bytes_)},
                                     o_.input.options().dtype(at::kByte));
    void* const space = workspace.data_ptr();
    const auto at_group = [](const Tensor& tensor, const GroupSlice& slice, std::int64_t g) {
      return tensor.data_ptr<float>() + g * slice.step;
    };
    for (std::int64_t g = 0; g < calls_; ++g) {
      const float* x = at_group(o_.input, input_, g);
      const float* w = at_group(o_.weight, weight_, g);
      const float* dy = at_group(o_.output_gradient, output_, g);
      CHECK_CUDNN(cudnnConvolutionForward(cudnn, &one, x_.get(), x, w_.get(), w, conv_.get(),
                                          forward_, space, workspace_bytes_, &zero, y_.get(),
                                          at_group(output, output_, g)));
      CHECK_CUDNN(cudnnConvolutionBackwardData(cudnn, &one, w_.get(), w, y_.get(), dy, conv_.get(),
                                               to_input_, space, workspace_bytes_, &zero, x_.get(),
                                               at_group(input_gradient, input_, g)));
      CHECK_CUDNN(cudnnConvolutionBackwardFilter(
          cudnn, &one, x_.get(), x, y_.get(), dy, conv_.get(), to_weight_, space, workspace_bytes_,
          &zero, w_.get(), at_group(weight_gradient, weight_, g)));
    }
    return {output, input_gradient, weight_gradient};
  }

 private:
  // Picks cuDNN's first suggestion that supports these strides and math within the workspace limit.
  template <typename A, typename B, typename C, typename Suggestion>
  decltype(Suggestion::algo) choose(cudnnStatus_t (*suggest)(cudnnHandle_t, A, B,
                                                             cudnnConvolutionDescriptor_t, C, int,
                                                             int*, Suggestion*),
                                    auto workspace_for, A a, B b, C c) {
    std::array<Suggestion, 16> suggestions{};
    int count = 0;
    CHECK_CUDNN(suggest(handle_.get(), a, b, conv_.get(), c, static_cast<int>(suggestions.size()),
                        &count, suggestions.data()));
    for (int i = 0; i < count; ++i) {
      std::size_t bytes = 0;
      if (suggestions[i].status == CUDNN_STATUS_SUCCESS &&
          workspace_for(handle_.get(), a, b, conv_.get(), c, suggestions[i].algo, &bytes) ==
              CUDNN_STATUS_SUCCESS &&
          bytes <= max_workspace_bytes) {
        workspace_bytes_ = std::max(workspace_bytes_, bytes);
        return suggestions[i].algo;
      }
    }
    TORCH_CHECK(false, "none of cuDNN's ", count,
                " algorithms takes this convolution in 1 GiB of workspace");
  }

  ConvolutionOperands o_;
  std::int64_t calls_;
  GroupSlice input_, weight_, output_;
  std::shared_ptr<cudnnContext> handle_ = create(cudnnCreate, cudnnDestroy);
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

}  // namespace

ConvolutionPass cudnn_convolution(const ConvolutionOperands& operands, bool call_per_group) {
  // The plan is made in the first call, by when the worker has set TF32 for this case.
  return [=, plan = std::shared_ptr<Convolution>()]() mutable {
    const c10::cuda::CUDAGuard on_its_device(operands.input.device());
    if (!plan) plan = std::make_shared<Convolution>(operands, call_per_group ? operands.groups : 1);
    return plan->run();
  };
}

}  // namespace trainbench::cuda
