#pragma once

#include <cudnn.h>

#include <array>
#include <initializer_list>
#include <span>
#include <vector>

namespace plexus::cuda {

// Owns descriptors of cuDNN's graph API, which refer to each other. So that a long run of calls
// needs one check, the first failure is kept in status().
class DnnDescriptors {
 public:
  using Descriptor = cudnnBackendDescriptor_t;

  // Refers to its values, and so lasts only as long as they do.
  struct Attribute {
    using Name = cudnnBackendAttributeName_t;

    Attribute(Name name, cudnnBackendAttributeType_t type, const void* values, int64_t count = 1)
        : name(name), type(type), values(values), count(count) {}
    Attribute(Name name, std::span<const int64_t> values)
        : Attribute(name, CUDNN_TYPE_INT64, values.data(), std::ssize(values)) {}
    Attribute(Name name, const int64_t& value) : Attribute(name, CUDNN_TYPE_INT64, &value) {}
    Attribute(Name name, const float& value) : Attribute(name, CUDNN_TYPE_FLOAT, &value) {}
    Attribute(Name name, const cudnnDataType_t& value)
        : Attribute(name, CUDNN_TYPE_DATA_TYPE, &value) {}
    Attribute(Name name, const cudnnHandle_t& value)
        : Attribute(name, CUDNN_TYPE_HANDLE, static_cast<const void*>(&value)) {}
    Attribute(Name name, const Descriptor& value)
        : Attribute(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, static_cast<const void*>(&value)) {}

    Name name;
    cudnnBackendAttributeType_t type;
    const void* values;
    int64_t count;
  };

  DnnDescriptors() = default;
  DnnDescriptors(const DnnDescriptors&) = delete;
  DnnDescriptors& operator=(const DnnDescriptors&) = delete;
  // The last made goes first.
  ~DnnDescriptors();

  cudnnStatus_t status() const { return status_; }
  // For a failure that only means that one of several choices will not do.
  void ForgetFailure() { status_ = CUDNN_STATUS_SUCCESS; }

  // For the library to fill in.
  Descriptor Blank(cudnnBackendDescriptorType_t type);
  // Sets the attributes, and finalises it.
  Descriptor Make(cudnnBackendDescriptorType_t type, std::initializer_list<Attribute> attributes);

  // Tensors are numbered from 1, in the order made. One `on_host` is passed by value.
  Descriptor Tensor(cudnnDataType_t type, const std::array<int64_t, 4>& sizes,
                    const std::array<int64_t, 4>& strides, bool on_host = false);

  // Reads up to `count` values, and returns how many there were.
  int64_t Get(Descriptor descriptor, Attribute::Name name, cudnnBackendAttributeType_t type,
              int64_t count, void* values);

 private:
  bool ok() const { return status_ == CUDNN_STATUS_SUCCESS; }

  std::vector<Descriptor> owned_;
  int64_t tensors_ = 0;
  cudnnStatus_t status_ = CUDNN_STATUS_SUCCESS;
};

}  // namespace plexus::cuda
