// Error checks, the one stream that is timed, and arrays in device memory.
#pragma once
#include <cuda_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <vector>

#define CHECK(call) check(static_cast<int>(call), #call, __FILE__, __LINE__)

inline void check(int status, const char* call, const char* file, int line) {
  if (status == 0) return;
  std::fprintf(stderr, "%s:%d: %s gave %d (%s)\n", file, line, call, status, cudaGetErrorString(cudaGetLastError()));
  std::exit(1);
}

inline cudaStream_t new_stream() {
  cudaStream_t stream;
  CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return stream;
}

inline cudaStream_t main_stream() {
  static const cudaStream_t stream = new_stream();
  return stream;
}

inline void synchronize() { CHECK(cudaStreamSynchronize(main_stream())); }

inline int attribute(cudaDeviceAttr which) {
  int value;
  CHECK(cudaDeviceGetAttribute(&value, which, 0));
  return value;
}

inline int processors() {
  static const int count = attribute(cudaDevAttrMultiProcessorCount);
  return count;
}

inline int blocks_for(int items, int threads) { return (items + threads - 1) / threads; }

template <class T>
class Array {
 public:
  explicit Array(size_t length) : length_(length) {
    CHECK(cudaMalloc(&data_, bytes()));
    clear();
  }
  explicit Array(const std::vector<T>& values) : Array(values.size()) {
    CHECK(cudaMemcpyAsync(data_, values.data(), bytes(), cudaMemcpyHostToDevice, main_stream()));
    synchronize();
  }
  Array(const Array&) = delete;
  ~Array() { cudaFree(data_); }

  T* data() const { return data_; }
  size_t bytes() const { return length_ * sizeof(T); }
  template <class P>
  P* as() const {
    return reinterpret_cast<P*>(data_);
  }

  void clear() { CHECK(cudaMemsetAsync(data_, 0, bytes(), main_stream())); }
  void copy_from(const Array& other) {
    CHECK(cudaMemcpyAsync(data_, other.data_, bytes(), cudaMemcpyDeviceToDevice, main_stream()));
  }
  std::vector<T> download() const {
    std::vector<T> values(length_);
    CHECK(cudaMemcpyAsync(values.data(), data_, bytes(), cudaMemcpyDeviceToHost, main_stream()));
    synchronize();
    return values;
  }

 private:
  T* data_;
  size_t length_;
};
