#include "src/device/diagnosis.hpp"

#include <new>

#include "build.hpp"
#include "kernels/operations.hpp"

#if GPUMUSTER_HAS_CUDA
#include "kernels/cuda/error.hpp"
#endif

namespace gpumuster {
namespace {

const char* likely_cause(int code) {
  switch (code) {
    case cuda_error::out_of_memory:
      return "another process holds the GPU's memory";
    case 3:
    case 999:
      return "the driver is in a bad state, or its nvidia-uvm module is not loaded";
    case cuda_error::stub_library:
      return "LD_LIBRARY_PATH leads to the toolkit's stub of libcuda instead of the driver's";
    case cuda_error::insufficient_driver:
      return "the NVIDIA driver is missing, or older than this build's CUDA toolkit needs";
    case cuda_error::devices_unavailable:
      return "the GPU is in exclusive-process or prohibited mode, or awaits a reset";
    case cuda_error::no_device:
      return "the job was given no GPU, the driver is not loaded, or the GPU fell off the bus";
    case 209:
    case 222:
      return "this build has no code that the GPU can run; rebuild with its architecture in "
             "CMAKE_CUDA_ARCHITECTURES";
    case 214:
      return "the GPU's memory had an uncorrectable ECC error";
    case 220:
      return "an NVLink had an uncorrectable error";
    case 700:
    case 714:
    case 715:
    case 716:
    case 718:
    case 719:
      return "the GPU faulted in a kernel; look for an Xid in the node's kernel log";
    case 702:
      return "a display's watchdog ended the kernel";
    case 802:
      return "the fabric manager is down or not ready";
    case 803:
    case 804:
      return "a compatibility libcuda shadows the host's, or the driver was updated without a "
             "reboot";
    default:
      return nullptr;
  }
}

}  // namespace

std::string with_likely_cause(const std::string& message, int cuda_error) {
  const char* cause = likely_cause(cuda_error);
  return cause != nullptr ? message + "; likely cause: " + cause : message;
}

Outcome current_failure() {
  try {
    throw;
  } catch (const Unsupported& reason) {
    return {Status::skipped, reason.what()};
  } catch (const WrongResult& error) {
    return {Status::wrong, error.what()};
  } catch (const Fault& fault) {
    return {fault.status(), fault.what(), fault.cuda_error()};
#if GPUMUSTER_HAS_CUDA
  } catch (const cuda::Error& error) {
    return {Status::failed, with_likely_cause(error.what(), error.code()), error.code()};
#endif
  } catch (const std::bad_alloc&) {
    return {Status::failed, "out of memory; likely cause: another process holds it"};
  } catch (const std::exception& error) {
    return {Status::failed, error.what()};
  }
}

}  // namespace gpumuster
