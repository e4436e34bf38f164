#include "common/backend/cuda/dnn.h"

#include <numeric>

#include "common/backend/cuda/dnn_descriptors.h"

// The graph and the plan still take a handle in every cuDNN 9, and need one before 9.8.
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

namespace plexus::cuda {
namespace {

using Descriptor = DnnDescriptors::Descriptor;

// Clips and images come in many sizes.
constexpr size_t kMostPlans = 512;
constexpr int kEnginesToTry = 16;

}  // namespace

class Dnn::Plan : public DnnDescriptors {
 public:
  // Takes the first engine that the heuristics offer and the workspace fits.
  bool Choose(cudnnHandle_t handle, Descriptor operation, int64_t workspace_bytes) {
    const Descriptor graph = Make(
        CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR,
        {{CUDNN_ATTR_OPERATIONGRAPH_OPS, operation}, {CUDNN_ATTR_OPERATIONGRAPH_HANDLE, handle}});
    const cudnnBackendHeurMode_t mode = CUDNN_HEUR_MODE_A;
    const Descriptor heuristics = Make(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR,
                                       {{CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph},
                                        {CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, &mode}});
    std::vector<Descriptor> engines(kEnginesToTry);
    for (Descriptor& engine : engines) engine = Blank(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
    engines.resize(Get(heuristics, CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_TYPE_BACKEND_DESCRIPTOR,
                       kEnginesToTry, static_cast<void*>(engines.data())));
    for (const Descriptor engine : engines) {
      execution_ = Make(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR,
                        {{CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, engine},
                         {CUDNN_ATTR_EXECUTION_PLAN_HANDLE, handle}});
      int64_t needed = 0;
      Get(execution_, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, 1, &needed);
      if (status() == CUDNN_STATUS_SUCCESS && needed <= workspace_bytes) return true;
      ForgetFailure();
    }
    return false;
  }

  Descriptor execution() const { return execution_; }

 private:
  Descriptor execution_ = nullptr;
};

Dnn::Dnn(Stream& stream, std::span<std::byte> workspace) : stream_(stream), workspace_(workspace) {
  cudnnHandle_t handle = nullptr;
  if (!stream_.Enter() || !Check(cudnnCreate(&handle))) return;
  handle_.reset(handle);
  Check(cudnnSetStream(handle, stream_.handle()));
}

Dnn::~Dnn() { stream_.Wait(); }

bool Dnn::Check(cudnnStatus_t status) {
  if (status != CUDNN_STATUS_SUCCESS) stream_.Fail("cuDNN", cudnnGetErrorString(status));
  return status == CUDNN_STATUS_SUCCESS;
}

const Dnn::Plan* Dnn::Find(const Key& key, const std::function<Descriptor(Plan&)>& describe) {
  if (!stream_.Enter()) return nullptr;
  if (const auto found = plans_.find(key); found != plans_.end()) return found->second.get();
  if (plans_.size() >= kMostPlans) {
    stream_.Wait();  // A plan may own the code that is running.
    plans_.clear();
  }
  auto plan = std::make_unique<Plan>();
  if (!plan->Choose(handle_.get(), describe(*plan), std::ssize(workspace_))) plan.reset();
  return (plans_[key] = std::move(plan)).get();
}

const Dnn::Plan* Dnn::PlanFor(const Convolution& s) {
  const Key key = {s.size[0],   s.size[1],   s.kernel[0], s.kernel[1],
                   s.stride[0], s.stride[1], s.channels,  s.outputs};
  return Find(key, [&](Plan& plan) {
    const auto channels_last = [&](int64_t count, int64_t channels, int64_t height, int64_t width) {
      return plan.Tensor(CUDNN_DATA_FLOAT, {count, channels, height, width},
                         {height * width * channels, 1, width * channels, channels});
    };
    const auto output = [&](int axis) {
      return (s.size[axis] - s.kernel[axis]) / s.stride[axis] + 1;
    };
    const Descriptor x = channels_last(1, s.channels, s.size[0], s.size[1]);
    const Descriptor weights = channels_last(s.outputs, s.channels, s.kernel[0], s.kernel[1]);
    const Descriptor y = channels_last(1, s.outputs, output(0), output(1));
    const cudnnConvolutionMode_t mode = CUDNN_CROSS_CORRELATION;
    const int64_t zeros[] = {0, 0};
    const int64_t ones[] = {1, 1};
    const Descriptor settings =
        plan.Make(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR,
                  {{CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_DATA_FLOAT},
                   {CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, &mode},
                   {CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, int64_t{2}},
                   {CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, zeros},
                   {CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, zeros},
                   {CUDNN_ATTR_CONVOLUTION_DILATIONS, ones},
                   {CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, s.stride}});
    return plan.Make(CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
                     {{CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, x},
                      {CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W, weights},
                      {CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y, y},
                      {CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC, settings},
                      {CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA, 1.0F},
                      {CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA, 0.0F}});
  });
}

const Dnn::Plan* Dnn::PlanFor([[maybe_unused]] const Attention& s) {
  // Attention became one operation in 9.13, and took the lengths in 9.15.
#if CUDNN_VERSION >= 91500
  if (cudnnGetVersion() < 91500 || s.head_dim % 8 != 0 || s.head_dim > 128) return nullptr;
  return Find({s.queries, s.keys, s.heads, s.kv_heads, s.head_dim}, [&](Plan& plan) {
    const auto by_rows = [&](int64_t rows, int64_t heads) {
      const int64_t width = heads * s.head_dim;
      return plan.Tensor(CUDNN_DATA_BFLOAT16, {1, heads, rows, s.head_dim},
                         {rows * width, s.head_dim, width, 1});
    };
    const auto scalar = [&](cudnnDataType_t type, bool on_host) {
      return plan.Tensor(type, {1, 1, 1, 1}, {1, 1, 1, 1}, on_host);
    };
    // A braced list is evaluated in order, which numbers the tensors.
    return plan.Make(
        CUDNN_BACKEND_OPERATION_SDPA_FWD_DESCRIPTOR,
        {{CUDNN_ATTR_OPERATION_SDPA_FWD_QDESC, by_rows(s.queries, s.heads)},
         {CUDNN_ATTR_OPERATION_SDPA_FWD_KDESC, by_rows(s.keys, s.kv_heads)},
         {CUDNN_ATTR_OPERATION_SDPA_FWD_VDESC, by_rows(s.keys, s.kv_heads)},
         {CUDNN_ATTR_OPERATION_SDPA_FWD_ODESC, by_rows(s.queries, s.heads)},
         {CUDNN_ATTR_OPERATION_SDPA_FWD_SCALEDESC, scalar(CUDNN_DATA_FLOAT, true)},
         {CUDNN_ATTR_OPERATION_SDPA_FWD_SEQ_LEN_QDESC, scalar(CUDNN_DATA_INT32, false)},
         {CUDNN_ATTR_OPERATION_SDPA_FWD_SEQ_LEN_KVDESC, scalar(CUDNN_DATA_INT32, false)}});
  });
#else
  return nullptr;
#endif
}

void Dnn::Run(const Plan& plan, std::initializer_list<const void*> operands) {
  if (!stream_.Enter()) return;
  std::vector<int64_t> numbers(operands.size());
  std::iota(numbers.begin(), numbers.end(), 1);
  const void* workspace = workspace_.data();
  DnnDescriptors owner;
  const Descriptor pack = owner.Make(
      CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR,
      {{CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, numbers},
       {CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR,
        static_cast<const void*>(operands.begin()), std::ssize(operands)},
       {CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, static_cast<void*>(&workspace)}});
  if (Check(owner.status())) Check(cudnnBackendExecute(handle_.get(), plan.execution(), pack));
}

}  // namespace plexus::cuda
