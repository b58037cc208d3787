// One block for each multiprocessor. A block takes all the shared memory, so no two share one.
#include "kernels/cuda/sm/runner.hpp"

#include <cuda.h>

#include <array>
#include <map>
#include <optional>

#include "kernels/cuda/handles.hpp"
#include "kernels/cuda/texture_object.hpp"
#include "kernels/operands.hpp"

namespace gpumuster::cuda {
namespace {

using units::Unit;

CUtensorMap map_of_slabs(std::uint32_t* slabs, int count) {
  void* found = nullptr;
  const char* name = "cuTensorMapEncodeTiled";
#if CUDART_VERSION >= 12050
  check(cudaGetDriverEntryPointByVersion(name, &found, 12000, cudaEnableDefault), name);
#else
  check(cudaGetDriverEntryPoint(name, &found, cudaEnableDefault), name);
#endif
  check(found == nullptr ? cudaErrorInsufficientDriver : cudaSuccess, name);
  constexpr int rows = slab_words / row_words;
  const std::array<cuuint64_t, 2> whole{row_words, cuuint64_t{rows} * count};
  const std::array<cuuint32_t, 2> box{row_words, rows};
  const std::array<cuuint32_t, 2> steps{1, 1};
  const cuuint64_t row_bytes = 4 * cuuint64_t{row_words};
  CUtensorMap map{};
  // The two interfaces number their errors alike.
  check(static_cast<cudaError_t>(reinterpret_cast<decltype(&cuTensorMapEncodeTiled)>(found)(
            &map, CU_TENSOR_MAP_DATA_TYPE_UINT32, 2, slabs, whole.data(), &row_bytes, box.data(),
            steps.data(), CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
            CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE)),
        name);
  return map;
}

class UnitRunner final : public units::Runner {
 public:
  UnitRunner(cudaStream_t stream, const std::vector<UnitKernel>& kernels) : stream_(stream) {
    const int capability = 10 * device_attribute(cudaDevAttrComputeCapabilityMajor) +
                           device_attribute(cudaDevAttrComputeCapabilityMinor);
    int built_for = capability;
    for (const UnitKernel& kernel : kernels) {
      if (capability < kernel.oldest || capability > kernel.newest) {
        continue;
      }
      // Code for an older GPU, which the driver compiles for this one, has no newer instructions.
      cudaFuncAttributes attributes{};
      check(cudaFuncGetAttributes(&attributes, kernel.function), "cudaFuncGetAttributes");
      built_for = std::min(built_for, attributes.ptxVersion);
      if (attributes.ptxVersion >= kernel.oldest) {
        check(cudaFuncSetAttribute(kernel.function, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                   shared_bytes_),
              "cudaFuncSetAttribute");
        functions_[kernel.unit] = kernel.function;
      }
    }
    left_out_ = units::left_out(capability, built_for);
    set_memory_up();
  }

  [[nodiscard]] int multiprocessors() const override { return multiprocessors_; }
  [[nodiscard]] bool has(Unit unit) const override { return functions_.count(unit) > 0; }
  [[nodiscard]] std::string left_out() const override { return left_out_; }
  [[nodiscard]] int shared_words() const override { return shared_bytes_ / 4; }

  void enqueue(units::Task task) override {
    int words = shared_words();
    units::Report* reports = reports_of(task.unit);
    check(cudaMemsetAsync(reports, 0, multiprocessors_ * sizeof(units::Report), stream_),
          "cudaMemsetAsync");
    TaskMemory memory{operands_.get(), texture_.value().get(), slabs_.get()};
    std::array<void*, 5> arguments{&task, &words, static_cast<void*>(&reports), &memory, &map_};
    check(cudaLaunchKernel(functions_.at(task.unit), multiprocessors_, units::threads,
                           arguments.data(), shared_bytes_, stream_),
          "cudaLaunchKernel");
  }

  std::vector<units::Report> reports(Unit unit) override {
    std::vector<units::Report> found(multiprocessors_);
    copy(found.data(), reports_of(unit), found.size(), stream_);
    return found;
  }

 private:
  void set_memory_up() {
    const std::vector<std::uint32_t>& table = units::operand_table();
    operands_ = allocate<std::uint32_t>(table.size());
    copy(operands_.get(), table.data(), table.size(), stream_);
    cudaResourceDesc resource{};
    resource.resType = cudaResourceTypeLinear;
    resource.res.linear = {
        operands_.get(), {32, 32, 32, 32, cudaChannelFormatKindUnsigned}, 4 * table.size()};
    texture_.emplace(resource, cudaTextureDesc{});
    const int slabs = multiprocessors_ * slabs_of_block;
    slabs_ = allocate_zeroed<std::uint32_t>(std::size_t{slab_words} * slabs, stream_);
    if (has(Unit::bulk_copies)) {
      map_ = map_of_slabs(slabs_.get(), slabs);
    }
  }

  [[nodiscard]] units::Report* reports_of(Unit unit) const {
    return reports_.get() + static_cast<Index>(unit) * multiprocessors_;
  }

  CUtensorMap map_{};
  cudaStream_t stream_;
  int multiprocessors_ = device_attribute(cudaDevAttrMultiProcessorCount);
  int shared_bytes_ = device_attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin);
  std::map<Unit, const void*> functions_;
  std::string left_out_;
  DeviceMemory<std::uint32_t> operands_;
  std::optional<TextureObject> texture_;
  DeviceMemory<std::uint32_t> slabs_;
  DeviceMemory<units::Report> reports_ =
      allocate<units::Report>(units::kinds.size() * multiprocessors_);
};

}  // namespace

std::vector<UnitKernel> unit_kernels() {
  std::vector<UnitKernel> all;
  for (const auto& some :
       {dense_kernels(), arithmetic_kernels(), warp_kernels(), memory_path_kernels(),
        tensor_kernels(), warpgroup_kernels(), bulk_kernels()}) {
    all.insert(all.end(), some.begin(), some.end());
  }
  return all;
}

std::unique_ptr<units::Runner> make_unit_runner(StreamHandle stream,
                                                const std::vector<UnitKernel>& kernels) {
  return std::make_unique<UnitRunner>(stream, kernels);
}

}  // namespace gpumuster::cuda
