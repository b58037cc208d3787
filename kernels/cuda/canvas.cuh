#pragma once

#include <vector>

#include "kernels/cuda/handles.hpp"

namespace gpumuster::cuda {

template <class Pixel, class Paint>
__global__ void paint_pixels(Pixel* pixels, int side, Paint paint) {
  const auto column = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
  const auto row = static_cast<int>(blockIdx.y * blockDim.y + threadIdx.y);
  if (column < side && row < side) {
    pixels[Index{row} * side + column] = paint(column, row);
  }
}

/// A square image in device memory, with a thread for each pixel.
template <class Pixel>
class Canvas {
 public:
  Canvas(cudaStream_t stream, int side)
      : stream_(stream), side_(side), pixels_(allocate_zeroed<Pixel>(Index{side} * side, stream)) {}

  template <class Paint>
  void enqueue(Paint paint) {
    const dim3 block(32, 8);
    const dim3 grid(divide_up(side_, block.x), divide_up(side_, block.y));
    paint_pixels<<<grid, block, 0, stream_>>>(pixels_.get(), side_, paint);
    check_launch("paint_pixels");
  }

  /// How many pixels `is_right(pixel, column, row)` rejects.
  template <class Test>
  [[nodiscard]] Index count_wrong(Test is_right) const {
    std::vector<Pixel> pixels(Index{side_} * side_);
    copy(pixels.data(), pixels_.get(), pixels.size(), stream_);
    Index wrong = 0;
    for (int row = 0; row < side_; ++row) {
      for (int column = 0; column < side_; ++column) {
        wrong += is_right(pixels[Index{row} * side_ + column], column, row) ? 0 : 1;
      }
    }
    return wrong;
  }

 private:
  cudaStream_t stream_;
  int side_;
  DeviceMemory<Pixel> pixels_;
};

}  // namespace gpumuster::cuda
