#include "common/backend/cuda/dnn_descriptors.h"

#include <algorithm>
#include <ranges>

namespace plexus::cuda {

DnnDescriptors::~DnnDescriptors() {
  for (Descriptor descriptor : owned_ | std::views::reverse) {
    cudnnBackendDestroyDescriptor(descriptor);
  }
}

DnnDescriptors::Descriptor DnnDescriptors::Blank(cudnnBackendDescriptorType_t type) {
  Descriptor descriptor = nullptr;
  if (ok()) status_ = cudnnBackendCreateDescriptor(type, &descriptor);
  if (ok()) owned_.push_back(descriptor);
  return descriptor;
}

DnnDescriptors::Descriptor DnnDescriptors::Make(cudnnBackendDescriptorType_t type,
                                                std::initializer_list<Attribute> attributes) {
  Descriptor descriptor = Blank(type);
  for (const Attribute& a : attributes) {
    if (ok()) status_ = cudnnBackendSetAttribute(descriptor, a.name, a.type, a.count, a.values);
  }
  if (ok()) status_ = cudnnBackendFinalize(descriptor);
  return descriptor;
}

DnnDescriptors::Descriptor DnnDescriptors::Tensor(cudnnDataType_t type,
                                                  const std::array<int64_t, 4>& sizes,
                                                  const std::array<int64_t, 4>& strides,
                                                  bool on_host) {
  return Make(CUDNN_BACKEND_TENSOR_DESCRIPTOR,
              {{CUDNN_ATTR_TENSOR_DATA_TYPE, type},
               {CUDNN_ATTR_TENSOR_DIMENSIONS, sizes},
               {CUDNN_ATTR_TENSOR_STRIDES, strides},
               {CUDNN_ATTR_TENSOR_UNIQUE_ID, ++tensors_},
               {CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, int64_t{16}},
               {CUDNN_ATTR_TENSOR_IS_BY_VALUE, CUDNN_TYPE_BOOLEAN, &on_host}});
}

int64_t DnnDescriptors::Get(Descriptor descriptor, Attribute::Name name,
                            cudnnBackendAttributeType_t type, int64_t count, void* values) {
  int64_t found = 0;
  if (ok()) status_ = cudnnBackendGetAttribute(descriptor, name, type, count, &found, values);
  return ok() ? std::min(found, count) : 0;
}

}  // namespace plexus::cuda
